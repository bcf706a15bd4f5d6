// The two ways to an analysis: running here, and holding a network against a device's sheet.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "api/internals.hpp"
#include "measure/latency.hpp"
#include "report/report.hpp"

namespace tachy {

/// Gives `report`, which is the executor's for these inputs, the rows that ran with their times,
/// the latency, and an analysis against this machine's measured peaks.
void add_profile(Report& report, Executor& executor, const Graph& graph, const Backend& backend,
                 std::span<const Tensor> inputs, const Schedule& schedule);

/// A built-in sheet by its name, or a user's file.
Device open_sheet(const std::string& name_or_path);

/// Throws unless the device's processor has that precision.
void expect_peak(const Device& device, Precision precision);

struct SheetQuestion {
  Device device;
  std::optional<Precision> precision;  ///< By default, each layer's own.
  std::optional<double> latency_ms;    ///< As the user measured it there.
};

/// Every input has a shape. Says in `notes` if the device made it assume another precision, which
/// it never does for a latency.
Report report_on_sheet(const Engine& engine, const NamedShapes& input_shapes,
                       const SheetQuestion& question, std::vector<std::string>& notes);

}  // namespace tachy
