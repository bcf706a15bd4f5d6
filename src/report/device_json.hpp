#pragma once

#include "ledger/device.hpp"
#include "report/json_document.hpp"

namespace tachy {

Json json_of(const Device& device);

}  // namespace tachy
