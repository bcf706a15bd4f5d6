// How to collect reports, for a device or for a TensorRT engine, of which no more can be said.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <utility>

#include "interop/tensorrt/engine_file.hpp"

namespace tachy {

std::string format_engine_file(const tensorrt::EngineFile& engine, std::size_t width);
std::string format_json(const tensorrt::EngineFile& engine);

/// Commands, each after what it gives.
using Commands = std::span<const std::pair<std::string, std::string>>;

std::string format_commands(Commands commands, std::size_t width);
std::string format_json(Commands commands);

}  // namespace tachy
