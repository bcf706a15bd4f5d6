#pragma once

#include "tachy/tensor.hpp"

namespace tachy {

/// `tensor` itself if nothing else can reach its elements, and otherwise a copy.
Tensor unshared(Tensor tensor);

}  // namespace tachy
