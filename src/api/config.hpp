// A TOML file of build options. Its keys are the flags of `tachy build`. A TIDL import config may
// stand in its place.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api/internals.hpp"

namespace tachy {

/// Keys that say how to build, and not what such as "output" and "threads", go to the state's
/// `for_command`.
void apply_config(const std::filesystem::path& path, BuildOptions& options);

/// For each plugin that only a config names, and that is therefore not loaded.
std::vector<std::string> notes_on_config_plugins(const BuildOptions::State& options);

}  // namespace tachy
