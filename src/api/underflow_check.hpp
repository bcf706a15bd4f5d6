// Below 2^-14 a float16 has a fixed step of 2^-24. A build keeps a layer in FP32 if its tensors
// come near that on the build's data, but a run may bring inputs that are far smaller.
//
// Most such runs are harmless, since biases swamp what is lost, as when a speech model hears
// silence. So a faint input is only a sign. The run is then repeated without rounding, and fails if
// that gives other outputs.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/compiled_model.hpp"
#include "tachy/tensor.hpp"

namespace tachy {

class UnderflowCheck {
 public:
  /// Without a model, it checks nothing.
  explicit UnderflowCheck(std::shared_ptr<const CompiledModel> model);

  /// Throws if these outputs are wrong for underflow. Tensors are in the order of the ports.
  void check(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

 private:
  std::shared_ptr<const CompiledModel> model_;
  /// For each input, the magnitude below which it has not proved harmless. Empty without float16.
  std::vector<double> faint_below_;
};

}  // namespace tachy
