// The account of a network: a row per step. Every output format reads only this. What is unknown is
// `nullopt`, never 0.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/shape.hpp"

namespace tachy {

/// The hardware that a step's MACs run on.
struct ExecutionPath {
  std::string unit;              ///< "cpu.avx2"
  std::string source_type;       ///< "fp32"
  std::string accumulator_type;  ///< "fp32"

  auto operator<=>(const ExecutionPath&) const = default;
};

struct LedgerRow {
  std::string name;
  std::string op;                    ///< Fused operators are joined: "Conv+Add+Relu".
  std::vector<std::string> sources;  ///< Names of the model's nodes; none for a conversion.
  std::vector<Shape> input_shapes;   ///< Without the constants.
  std::vector<Shape> output_shapes;
  std::string precision;  ///< "fp32", "int64", ...
  /// "conv.direct_6x16.avx2"; "reference" without a kernel; "view" when nothing moves; "folded" for
  /// a product that never runs; "late" for a layer that has no plan yet.
  std::string tactic;
  std::optional<std::int64_t> model_macs;
  std::optional<std::int64_t> executed_macs;
  std::optional<std::int64_t> other_ops;
  std::optional<std::int64_t> bytes;  ///< Inputs, weights and outputs, each counted once.
  std::optional<ExecutionPath> path;  ///< For a step that executes MACs.
  std::optional<double> time_ms;
  /// Planned only when a run reaches it, so that its shapes and precision are unknown.
  bool is_late = false;
};

/// A node of the model that has no row, so that the totals leave it out.
struct Omission {
  std::string name;
  std::string op;
  std::string reason;
};

struct Ledger {
  std::vector<LedgerRow> rows;
  std::vector<Omission> omitted;
  std::optional<std::int64_t> parameters;
};

}  // namespace tachy
