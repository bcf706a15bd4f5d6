#pragma once

#include "base/shape.hpp"

namespace tachy {

/// An input to time a model on, the same every time. Floats are uniform in [0, 1]. Other types are
/// zero, the one value that is a valid index into any table.
Tensor stand_in_input(const TensorType& type);

}  // namespace tachy
