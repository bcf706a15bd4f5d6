#include "tachy/version.hpp"

namespace tachy {

std::string_view version() { return TACHY_VERSION; }

}  // namespace tachy
