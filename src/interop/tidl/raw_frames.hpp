// The calibration data of an import config that is not pictures.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "graph/graph.hpp"
#include "interop/tidl/import_config.hpp"
#include "tachy/engine.hpp"

namespace tachy::tidl {

/// `count` frames, each the inputs back to back, normalised as the config says. Without a file
/// they are random pixels, the same every time.
NextFeed raw_frames(ImportConfig& config, const std::optional<std::filesystem::path>& file,
                    std::span<const GraphPort> inputs, std::int64_t count);

}  // namespace tachy::tidl
