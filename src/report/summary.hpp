#pragma once

#include <string>
#include <string_view>

#include "tachy/tensor.hpp"

namespace tachy {

/// A few lines on a tensor: its type, range and mean, any NaNs, and its first elements.
std::string format_summary(std::string_view name, const Tensor& tensor);

}  // namespace tachy
