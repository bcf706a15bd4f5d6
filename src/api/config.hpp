// A TOML file of build options. Its keys are the flags of `tachy build`. A TIDL import config may
// stand in its place.
#pragma once

#include <filesystem>

#include "tachy/engine.hpp"

namespace tachy {

/// Keys that say how to build, and not what such as "output" and "threads", go to the state's
/// `for_command`.
void apply_config(const std::filesystem::path& path, BuildOptions& options);

}  // namespace tachy
