// What each product of a draft does to the task with all others in FP32, as evaluate/blame.hpp
// measures it. It takes some of the feeds that the draft was fitted to.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "quantize/draft.hpp"
#include "quantize/tolerance.hpp"

namespace tachy::quantize {

class LayerErrors {
 public:
  /// Measures every product. `draft` must outlive this.
  LayerErrors(Draft& draft, const Tolerance& aim, const Observation& observation,
              const Workbench& bench);

  /// By product, as a share of the aim; 0 for one in FP32.
  [[nodiscard]] std::span<const double> all() const { return errors_; }

  /// The same for some products, as the draft has them now. It does not change `all`.
  [[nodiscard]] std::vector<double> measure(std::span<const std::size_t> products) const;

  void record(std::size_t product, double error) { errors_[product] = error; }

 private:
  Draft& draft_;
  Tolerance aim_;
  ErrorMeter meter_;
  std::vector<double> errors_;
};

}  // namespace tachy::quantize
