#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/axis_range.hpp"
#include "ops/builtin.hpp"

namespace tachy::ops {

/// An index in [-size, size) as a position; throws on any other.
std::int64_t checked_index(std::int64_t index, std::int64_t size);

/// Inputs: data, and int32 or int64 indices.
struct Gather final : Builtin<Gather> {
  static constexpr std::string_view op_name = "Gather";
  static constexpr Arity op_arity{2, 2};

  std::int64_t axis = 0;

  /// The axis that is indexed.
  [[nodiscard]] AxisRange range(const Shape& data) const;

  void declare(Fields& fields);
  [[nodiscard]] Inferred infer(Operands inputs) const override;
  void evaluate(Inputs inputs, Outputs outputs) const override;
};

struct GatherElements final : Builtin<GatherElements> {
  static constexpr std::string_view op_name = "GatherElements";
  static constexpr Arity op_arity{2, 2};

  std::int64_t axis = 0;

  void declare(Fields& fields);
  [[nodiscard]] Inferred infer(Operands inputs) const override;
  void evaluate(Inputs inputs, Outputs outputs) const override;
};

}  // namespace tachy::ops
