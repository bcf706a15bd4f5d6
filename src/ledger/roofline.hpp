// A ledger held against a device. A step takes at least as long as its arithmetic at the peak, and
// as its bytes at the bandwidth; the longer of the two is its floor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ledger/device.hpp"
#include "ledger/ledger.hpp"

namespace tachy {

enum class Bound : std::uint8_t { compute, memory, overhead };

std::string_view name_of(Bound bound);

struct RowRoof {
  std::optional<double> product_ms;  ///< Its executed MACs at the peak, or else its model MACs.
  std::optional<double> floor_ms;
  std::optional<Bound> bound;  ///< `nullopt` also for a row that does nothing.
  std::optional<double> effective_tops;
  std::optional<double> utilisation;
};

struct PathUse {
  ExecutionPath path;
  std::optional<std::int64_t> model_macs;
  std::optional<std::int64_t> executed_ops;
  bool is_estimate = false;       ///< Of `executed_ops`.
  std::optional<double> time_ms;  ///< Of its steps.
  std::optional<Figure> peak_tops;
  std::optional<double>
      utilisation;  ///< Over the whole latency, so that those of all paths add up.
};

/// What the network would need at least if it were all in one precision, by its model MACs.
struct PrecisionFloor {
  Peak peak;
  std::vector<std::optional<double>> row_ms;
  double product_ms = 0;
  double floor_ms = 0;
};

struct Roofline {
  std::vector<RowRoof> rows;
  std::vector<PathUse> paths;
  std::vector<PrecisionFloor> floors;  ///< For each precision that the device's processor has.
  std::string precision;               ///< The one that holds the most MACs; may be empty.
  std::optional<double> floor_ms;      ///< The sum of those that are known.
  std::optional<double> latency_ms;
  std::optional<double> effective_tops;
  std::optional<double> utilisation;

  /// Null if the device has no such precision.
  [[nodiscard]] const PrecisionFloor* floor_of(std::string_view of_precision) const;
};

Roofline roofline_of(const Ledger& ledger, const Device& device, std::optional<double> latency_ms);

/// The peak of the row's path, or else of its precision; may be null.
const Peak* peak_of(const LedgerRow& row, const Device& device);

/// How long its weights take to arrive. They stay in a cache only if those of all rows fit.
class WeightTraffic {
 public:
  WeightTraffic(const Ledger& ledger, const Device& device);

  [[nodiscard]] double ms_of(const LedgerRow& row) const {
    return static_cast<double>(row.weight_bytes) * ms_per_byte_;
  }

 private:
  double ms_per_byte_ = 0;
};

}  // namespace tachy
