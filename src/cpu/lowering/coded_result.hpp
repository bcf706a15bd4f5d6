// The output of a product on codes, and the way there from its sums.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cpu/lowering/codes.hpp"
#include "cpu/lowering/epilogue.hpp"
#include "cpu/lowering/panels.hpp"

namespace tachy::cpu {

/// A CodedDestination together with the stages that it points to.
class CodedTarget {
 public:
  CodedTarget() = default;
  CodedTarget(const CodedTarget&) = delete;
  CodedTarget& operator=(const CodedTarget&) = delete;

  CodedDestination to{};

 private:
  friend class CodedResult;
  std::array<Stage, most_stages> stages_;
};

class CodedResult {
 public:
  /// An integer sum stands for itself times `input_scale` and its filter's scale.
  CodedResult(StepBuilder& step, const KernelSet& kernels, const Graph& graph, const Layer& layer,
              const Filters& filters, float input_scale);

  /// The arithmetic of `finish`, and the layer's traffic.
  [[nodiscard]] static double cycles(const KernelSet& kernels, const Graph& graph,
                                     const Layer& layer);

  /// For sums that are exact, and integers unless the weights are halves.
  void bind(CodedTarget& target, const Frame& frame) const;

 private:
  [[nodiscard]] bool is_plain() const;

  std::vector<float> scales_;
  std::optional<Matrices> bias_;
  std::vector<float> zeros_;  ///< In the place of a bias.
  Activation activation_ = Activation::none;
  std::optional<Matrices> factors_;
  std::vector<PlacedStage> stages_;
  std::optional<CodedMatrix> residual_;
  StageSpec clamp_;
  CodedMatrix output_;
};

/// A tensor as a layer of half weights reads it: halves if it is kept so, and otherwise floats.
inline Grid as_halves_or_floats(const Grid& grid) { return grid.is_integer() ? Grid{} : grid; }

}  // namespace tachy::cpu
