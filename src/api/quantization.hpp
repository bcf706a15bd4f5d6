// The step of a build that makes a model narrow: it finds the calibration, from data, from a file
// or from neither, and hands the quantizer a back end.
#pragma once

#include <cstdint>
#include <filesystem>

#include "api/internals.hpp"

namespace tachy {

/// What a model's own types say about its precision.
enum class ModelForm : std::uint8_t { plain, halves, quantized };

/// For a graph that has not been through the passes.
ModelForm form_of(const Graph& imported);

/// Throws if an option would have no effect, or drops it with a note if that is because a config's
/// precision was overridden. It needs no model, so it can fail early.
void settle_quantization(BuildOptions::State& options, std::vector<std::string>& notes);

/// `model` is the optimised form of the file at `path`, and of `record.data_files`.
void quantize_model(const std::filesystem::path& path, ModelForm form,
                    const BuildOptions::State& options, CompiledModel& model, BuildRecord& record);

}  // namespace tachy
