// The check of outputs against references that trtexec has from TensorRT 11 on.
#pragma once

#include <cstdint>

#include "cli/trtexec_flags.hpp"
#include "tachy/tensor.hpp"

namespace tachy::cli {

/// Each is 0 for equal tensors.
enum class AccuracyLoss : std::uint8_t {
  l0,      ///< The share of the elements that differ by more than atol + rtol x |reference|.
  l1,      ///< The mean absolute error.
  l2,      ///< The mean squared error.
  l_inf,   ///< The largest error.
  cosine,  ///< 1 minus the cosine of the angle between the two.
};

struct AccuracyCheck {
  AccuracyLoss loss = AccuracyLoss::l0;
  double threshold = 0;  ///< The most loss that passes.
  double atol = 1e-5;
  double rtol = 1e-5;
};

/// For a call that has references.
AccuracyCheck read_accuracy_check(TrtexecFlags& flags);

/// For tensors of one shape. An element that is NaN makes it NaN, or counts as different.
double accuracy_loss(const AccuracyCheck& check, const Tensor& output, const Tensor& reference);

}  // namespace tachy::cli
