// How much error a build puts up with, in each measure.
#pragma once

#include <algorithm>
#include <optional>
#include <span>

#include "evaluate/measure.hpp"

namespace tachy::quantize {

class Tolerance {
 public:
  /// Beyond it a build fails.
  static Tolerance limit(std::optional<double> budget) { return {budget, 1}; }

  /// Well within the limit, for a reading that is not steady.
  static Tolerance aim(std::optional<double> budget) { return {budget, 0.4}; }

  /// The worst reading's share of what is tolerated; above 1 it is too much.
  [[nodiscard]] double used_by(std::span<const Reading> readings) const {
    double worst = 0;
    for (const auto& [measure, percent, is_steady] : readings) {
      const double usual = tolerated_error(measure) * (is_steady ? 1 : share_);
      worst = std::max(worst, percent / budget_.value_or(usual));
    }
    return worst;
  }

 private:
  Tolerance(std::optional<double> budget, double share) : budget_(budget), share_(share) {}

  std::optional<double> budget_;
  double share_;
};

}  // namespace tachy::quantize
