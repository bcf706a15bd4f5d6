#include "cuda/lowering/method.hpp"

namespace tachy::cuda {

std::optional<Method> Method::of(const Graph& graph, const Filters& filters, const Grid& input,
                                 bool own_grids, const WeightProofs& proofs) {
  using enum DataType;
  const DataType weights = graph.type(filters.value).type;
  if (filters.narrow == nullptr || filters.narrow->scales.empty()) {
    if (own_grids) return std::nullopt;
    return Method{weights == float16 ? Multiplier::halves : Multiplier::floats, weights};
  }
  // No zero lets a sum reach further than one at the end of the codes.
  const Grid codes = own_grids ? Grid{uint8} : input;
  if (!codes.is_integer()) return Method{};
  const bool fits = proofs.sums_stay_below(int32_limit, graph, filters, codes);
  if (fits && weights == int8 && codes.code == uint8) return Method{Multiplier::bytes, int8};
  if (!fits && (own_grids || !proofs.bounds(graph, filters).is_run_safe(codes)))
    return std::nullopt;
  return Method{Multiplier::integers, precision_type(codes), !fits};
}

DataType Method::weight_type() const {
  return multiplier == Multiplier::integers ? DataType::int16 : precision;
}

StepTypes Method::types() const {
  const DataType factors = multiplier == Multiplier::floats ? DataType::float32 : weight_type();
  return {precision, factors, is_integer() ? DataType::int32 : DataType::float32,
          on_tensor_cores(multiplier) ? "gpu.tensor" : "gpu.cuda"};
}

}  // namespace tachy::cuda
