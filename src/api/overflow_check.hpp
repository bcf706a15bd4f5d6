// An FP16 engine is checked for overflow when it is built, but only on the build's data. On larger
// inputs a tensor can still pass 65504, which becomes infinity and then, in the next layer, NaN.
//
// Testing every tensor would slow each run, so this looks for two signs: the overflow flag of the
// CPU or of the GPU's kernels, and NaN or infinity in the outputs. Only if there is one does it run
// again with the float16 tensors exposed, and find the first that overflowed. A NaN or infinity
// that the model computes by itself, or that came with an input, is left as it is.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engine/compiled_model.hpp"
#include "runtime/executor.hpp"
#include "runtime/probe.hpp"

namespace tachy {

/// How much of each output to search for NaN and infinity.
enum class NanSearch : std::uint8_t {
  none,
  sample,  ///< A few dozen elements, since a NaN spreads to most of what depends on it.
  all,
};

class OverflowCheck {
 public:
  OverflowCheck(std::shared_ptr<const CompiledModel> model, std::shared_ptr<const Backend> backend,
                NanSearch search);

  /// Throws if the executor's latest run overflowed. Tensors are in the order of the ports.
  void check(Executor& executor, std::span<const Tensor> inputs, std::span<const Tensor> outputs);

 private:
  std::shared_ptr<const CompiledModel> model_;
  std::shared_ptr<const Backend> backend_;
  NanSearch search_;
  std::vector<ValueId> rounded_;    ///< The values that are rounded to float16, in running order.
  std::vector<std::string> names_;  ///< Of each, in the model.
  bool sums_halves_ = false;        ///< Some layer adds its products in float16.
  std::optional<Probe> probe_;
  // A sign that has once proved harmless, such as a masked score, is not looked into again: that
  // would double the time of every run.
  bool infinity_is_normal_ = false;
  std::set<std::string> normally_flagged_;  ///< Steps, as the executor names them.
};

}  // namespace tachy
