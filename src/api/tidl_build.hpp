// A TIDL import config as build options. Much of it means something only once the model is known,
// so it is applied during the build, and only where the user's own options say nothing.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "api/internals.hpp"
#include "interop/tidl/import_config.hpp"

namespace tachy {

/// Before the import: the weights, the shapes of the inputs, and the outputs.
void apply_tidl_ports(tidl::ImportConfig& config, const std::filesystem::path& model,
                      BuildOptions::State& options, std::vector<std::string>& notes);

/// After the passes.
void apply_tidl_pictures(tidl::ImportConfig& config, const CompiledModel& model,
                         PictureOptions::Input& options);

/// Likewise, for a model that is not quantized already.
void apply_tidl_quantization(tidl::ImportConfig& config, const Graph& graph,
                             BuildOptions::State& options, BuildRecord& record);

}  // namespace tachy
