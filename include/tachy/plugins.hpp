// Makes plugins known to this process, for good. Do so before building or loading what needs them.
#pragma once

#include <filesystem>

#include "tachy/export.hpp"
#include "tachy/plugin.h"

namespace tachy {

/// Runs the library's code, and adds all its operators or none. Loading one twice does nothing.
TACHY_API void load_plugin(const std::filesystem::path& library);

/// Adds an operator of the program's own. The struct and its names are copied.
TACHY_API void register_plugin(const tachy_operator& op);

}  // namespace tachy
