// Masks as users get them: a tensor of the whole picture for each. Fresh memory would cost a page
// fault for every 4 KB, which is more than decoding the mask. So the memory of tensors that the
// user has let go of serves the next ones, up to a limit.
#pragma once

#include <memory>

#include "pictures/mask.hpp"

namespace tachy {

class MaskTensors {
 public:
  MaskTensors();

  /// Booleans of height x width. It may outlive this, and be let go of on any thread.
  Tensor tensor_of(const Mask& mask);

 private:
  struct Spares;

  std::shared_ptr<Spares> spares_;
};

}  // namespace tachy
