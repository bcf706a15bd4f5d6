#pragma once

#include <string_view>

#include "tachy/export.hpp"

namespace tachy {

/// The library's release, such as "1.2.3".
TACHY_API std::string_view version();

}  // namespace tachy
