// A TIDL import config as build options. Much of it means something only once the model is known,
// so it is applied during the build, and only where the user's own options say nothing.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/internals.hpp"
#include "interop/tidl/import_config.hpp"

namespace tachy {

/// Before the import: the weights, the shapes of the inputs, and the outputs.
void apply_tidl_ports(tidl::ImportConfig& config, const std::filesystem::path& model,
                      BuildOptions::State& options, std::vector<std::string>& notes);

/// In the order that the config's lists and frames follow.
std::vector<GraphPort> tidl_inputs(tidl::ImportConfig& config, const Graph& graph);

/// After the passes, for the one of those `inputs` that the model takes pictures at.
void apply_tidl_pictures(tidl::ImportConfig& config, std::span<const GraphPort> inputs,
                         const CompiledModel& model, PictureOptions::Input& options);

/// The feeds of a list whose lines have a picture for each input. Its paths may count from `roots`.
NextFeed tidl_picture_rows(tidl::ImportConfig& config, const Graph& graph,
                           const PictureOptions::Input& options, const std::filesystem::path& list,
                           std::span<const std::filesystem::path> roots,
                           std::optional<std::int64_t> most);

/// After the passes, for a model that is not quantized already.
void apply_tidl_quantization(tidl::ImportConfig& config, const Graph& graph,
                             BuildOptions::State& options, BuildRecord& record);

}  // namespace tachy
