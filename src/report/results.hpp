// The kinds of result besides a ledger: those of `evaluate`, `compare`, `device` and `devices`, and
// what `explain` says when it has no report to read. report.hpp describes their three overloads.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "evaluate/accuracy.hpp"
#include "evaluate/comparison.hpp"
#include "interop/tensorrt/engine_file.hpp"
#include "ledger/device.hpp"
#include "report/printout.hpp"

namespace tachy {

struct AccuracyReport {
  Accuracy accuracy;
  Protocol protocol;
  PredictionLimits limits;
  std::vector<std::string> class_names;
  std::vector<std::string> warnings;
};

Printout printout_of(const AccuracyReport& report, std::size_t width);
std::string format_json(const AccuracyReport& report);

/// A line for each class.
std::string format_csv(const AccuracyReport& report);

/// With precision-recall curves, the confusion matrix and the worst pictures.
std::string format_html(const AccuracyReport& report, std::string_view title);

struct ComparisonReport {
  Comparison comparison;
  std::vector<std::string> warnings;
};

Printout printout_of(const ComparisonReport& report, std::size_t width);
std::string format_json(const ComparisonReport& report);

/// A line for each layer, then for each output.
std::string format_csv(const ComparisonReport& report);

Printout printout_of(const Device& device, std::size_t width);
std::string format_json(const Device& device);
std::string format_csv(const Device& device);

/// A line each; in CSV, a line for each peak and level of memory.
Printout printout_of(std::span<const Device> sheets, std::size_t width);
std::string format_json(std::span<const Device> sheets);
std::string format_csv(std::span<const Device> sheets);

/// How to collect a vendor's reports on a device.
struct CollectionStep {
  std::string purpose;
  std::string command;  ///< Empty if the device has no way.
};

Printout printout_of(std::span<const CollectionStep> steps, std::size_t width);
std::string format_json(std::span<const CollectionStep> steps);
std::string format_csv(std::span<const CollectionStep> steps);

/// The same for a TensorRT engine, of which no more can be said.
Printout printout_of(const tensorrt::EngineFile& engine, std::size_t width);
std::string format_json(const tensorrt::EngineFile& engine);
std::string format_csv(const tensorrt::EngineFile& engine);

}  // namespace tachy
