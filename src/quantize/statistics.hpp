// What calibration keeps of the tensors that it sees. Each summary has a fixed size, and adds in a
// fixed order, so its result does not depend on the number of threads.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <vector>

#include "quantize/calibration.hpp"
#include "quantize/products.hpp"

namespace tachy::quantize {

/// The extremes of some numbers and, if asked, a histogram. Its bins are the leading bits of the
/// floats, 3% wide at any magnitude, so one pass is enough.
class Distribution {
 public:
  explicit Distribution(bool counts_bins);

  void add(std::span<const float> values);

  /// `nullopt` if there was no number, and infinite if one was not finite.
  [[nodiscard]] std::optional<Range> extremes() const;

  /// Within the extremes, a range that leaves at most 100 - `percentile` percent out at each end.
  [[nodiscard]] std::optional<Range> range(double percentile) const;

 private:
  std::int32_t least_key_ = std::numeric_limits<std::int32_t>::max();
  std::int32_t greatest_key_ = std::numeric_limits<std::int32_t>::min();
  std::uint64_t count_ = 0;
  std::vector<std::uint64_t> bins_;
};

/// The first two moments of each channel of a product's input.
class ChannelStatistics {
 public:
  explicit ChannelStatistics(const Product& reader);

  void add(const Tensor& input);

  /// Zeros if there was no number.
  [[nodiscard]] std::vector<double> means() const { return averaged(sums_); }

  /// For the input of a matrix product only.
  [[nodiscard]] std::vector<double> mean_squares() const { return averaged(squares_); }

 private:
  [[nodiscard]] std::vector<double> averaged(std::vector<double> totals) const;

  bool has_planes_;
  std::size_t count_ = 0;  ///< Of each channel.
  std::vector<double> sums_;
  std::vector<double> squares_;
};

/// To a few decimal digits, so that a calibration file is short and still holds the very number.
float to_digits(double value, int digits);

}  // namespace tachy::quantize
