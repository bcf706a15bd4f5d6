#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/evaluate.hpp"
#include "ops/registry.hpp"
#include "support/errors.hpp"
#include "support/tensors.hpp"

namespace tachy::test {

using Integers = std::vector<std::int64_t>;
using Floats = std::vector<float>;

/// The first output of an operator's reference implementation.
inline Tensor reference(std::string_view op, const std::vector<Tensor>& inputs,
                        const Attributes& attributes = {}) {
  return evaluate(*ops::make(op, attributes), inputs).front();
}

}  // namespace tachy::test
