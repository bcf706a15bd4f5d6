// The step of a build that makes a model narrow: it finds the calibration, from data, from a file
// or from neither, and hands the quantizer a back end.
#pragma once

#include <filesystem>

#include "api/internals.hpp"

namespace tachy {

/// Throws if an option would have no effect. It needs no model, so it can fail early.
void check_quantization(const BuildOptions::State& options);

/// `model` is the optimised form of the file at `path`, and of `record.data_files`.
void quantize_model(const std::filesystem::path& path, const BuildOptions::State& options,
                    CompiledModel& model, BuildRecord& record);

}  // namespace tachy
