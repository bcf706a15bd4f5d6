#include "graph/operator.hpp"

namespace tachy {

std::vector<std::optional<Operand>> operands_of(std::span<const Tensor> tensors) {
  std::vector<std::optional<Operand>> operands(tensors.size());
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (tensors[index]) operands[index] = Operand{type_of(tensors[index]), tensors[index]};
  }
  return operands;
}

}  // namespace tachy
