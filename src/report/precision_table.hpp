// One model in several precisions, side by side.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "report/report.hpp"

namespace tachy {

struct SlowerLayer {
  std::string name;
  std::string op;
  double lost_ms = 0;  ///< Against FP32.
};

struct PrecisionRow {
  std::string precision;
  std::int64_t file_bytes = 0;
  Report report;                           ///< With a benchmark.
  std::optional<double> speedup;           ///< Over FP32, if that was timed too.
  std::optional<double> error_percent;     ///< On the calibration data, if there was any.
  std::vector<SlowerLayer> slower_layers;  ///< Only if the whole is slower than FP32.
};

/// One document, which holds that of each row's report.
std::string format_json(std::span<const PrecisionRow> rows);

std::string format_precisions(std::span<const PrecisionRow> rows, std::size_t width);

}  // namespace tachy
