#pragma once

#include "families/families.hpp"

namespace tachy::test {

/// Those of every back end, and some for what only a GPU has.
std::vector<Family> cuda_families();

}  // namespace tachy::test
