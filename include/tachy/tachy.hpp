// The whole public API.
#pragma once

#include "tachy/engine.hpp"
#include "tachy/error.hpp"
#include "tachy/picture.hpp"
#include "tachy/session.hpp"
#include "tachy/tensor.hpp"
#include "tachy/tuning.hpp"
#include "tachy/version.hpp"
