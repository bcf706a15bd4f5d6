// Holds a calibration against the build or the run that is to use it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "api/calibration_file.hpp"
#include "api/internals.hpp"

namespace tachy {

/// `pictures` says how the calibration's pictures were prepared, if it had any.
InputFlags input_flags(const NamedShapes& shapes, const CompiledModel& model,
                       const std::optional<Preprocessing>& pictures);

/// For an engine whose preprocessing was amended after its calibration.
void warn_of_outgrown_ranges(const CompiledModel& built, const CompiledModel& amended,
                             std::vector<std::string>& notes);

/// Throws if the file's ranges do not hold for the model of this `hash` under these options, and
/// notes the differences that they survive.
CalibrationFile calibration_from_file(const std::filesystem::path& path, const std::string& hash,
                                      const BuildOptions::State& options,
                                      const CompiledModel& model, std::vector<std::string>& notes);

}  // namespace tachy
