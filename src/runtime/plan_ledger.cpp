#include "runtime/plan_ledger.hpp"

#include <algorithm>
#include <set>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "graph/late_shaped.hpp"

namespace tachy {
namespace {

std::string precision_of(DataType type) {
  switch (type) {
    case DataType::float16:
      return "fp16";
    case DataType::bfloat16:
      return "bf16";
    case DataType::float32:
      return "fp32";
    case DataType::float64:
      return "fp64";
    default:
      return std::string(name_of(type));
  }
}

/// A step that only moves a value, or shows it, has the precision that the value is kept in.
std::string precision_of(const Graph& graph, const Step& step, ValueId result) {
  if (step.types) return precision_of(step.types->precision);
  const Grid& grid = graph.values[result].grid;
  const bool moves =
      step.tactic == view_tactic || step.tactic == copy_tactic || step.tactic == convert_tactic;
  return precision_of(moves && grid.is_narrow() ? precision_type(grid) : graph.type(result).type);
}

ValueId first_output(const Layer& layer) {
  const auto found =
      std::ranges::find_if(layer.outputs(), [](ValueId id) { return id != no_value; });
  TACHY_ASSERT(found != layer.outputs().end());
  return *found;
}

/// The shapes of what enters and leaves the layers of a step.
void add_shapes(LedgerRow& row, const Graph& graph, const Step& step) {
  std::set<ValueId> written;
  std::set<ValueId> read;
  for (const std::size_t index : step.layers) {
    const Layer& layer = graph.layers[index];
    for (const ValueId id : layer.inputs()) {
      if (read.insert(id).second && !written.contains(id) && !graph.values[id].constant) {
        row.input_shapes.push_back(graph.shape(id));
      }
    }
    written.insert(layer.outputs().begin(), layer.outputs().end());
  }
  for (const std::size_t index : step.layers) {
    for (const ValueId id : graph.layers[index].outputs()) {
      if (id != no_value && !read.contains(id)) row.output_shapes.push_back(graph.shape(id));
    }
  }
}

LedgerRow layer_row(const Graph& graph, const Step& step) {
  LedgerRow row;
  std::int64_t model_macs = 0;
  std::int64_t other_ops = 0;
  for (const std::size_t index : step.layers) {
    for (const Node& node : graph.layers[index].nodes) {
      row.op += fmt::format("{}{}", row.op.empty() ? "" : "+", node.op->name());
      other_ops = checked_add(other_ops, graph.work(node).other_ops);
    }
    for (const Source& source : graph.layers[index].sources) {
      TACHY_ASSERT(source.macs.has_value());
      // The layers that one node was lowered to all name it.
      if (row.sources.empty() || row.sources.back() != source.name)
        row.sources.push_back(source.name);
      model_macs = checked_add(model_macs, *source.macs);
    }
  }
  const ValueId result = first_output(graph.layers[step.layers.back()]);
  row.name = row.sources.empty() ? graph.values[result].name : row.sources.front();
  row.precision = precision_of(graph, step, result);
  row.model_macs = model_macs;
  row.other_ops = other_ops;
  add_shapes(row, graph, step);
  return row;
}

LedgerRow conversion_row(const Graph& graph, const Step& step) {
  const ValueId value = step.converted;
  const TensorType& type = graph.type(value);
  return {.name = graph.values[value].name,
          .op = step.tactic == convert_tactic ? "Convert" : "Reorder",
          .input_shapes = {type.shape},
          .output_shapes = {type.shape},
          .precision = precision_of(graph, step, value),
          .model_macs = 0,
          .other_ops = 0};
}

/// All that is known of a layer before it is reached is that most operators have no MACs.
LedgerRow late_row(const Layer& layer, const Graph& graph) {
  LedgerRow row{.tactic = "late", .is_late = true};
  for (const Node& node : layer.nodes) {
    row.op += fmt::format("{}{}", row.op.empty() ? "" : "+", node.op->name());
  }
  for (const Source& source : layer.sources) row.sources.push_back(source.name);
  row.name = row.sources.empty() ? graph.values[first_output(layer)].name : row.sources.front();
  const Operator& op = *layer.main().op;
  if (op.kind() != OperatorKind::product && subgraphs_of(op).empty()) {
    row.model_macs = row.executed_macs = 0;
  }
  return row;
}

void add_late_rows(Ledger& ledger, const Graph& graph, const passes::Sequel& sequel) {
  for (const Layer& layer : sequel.deciding) {
    LedgerRow& row = ledger.rows.emplace_back(late_row(layer, graph));
    // The graphs of If, Loop and Scan are planned like any other.
    if (subgraphs_of(*layer.main().op).empty()) row.tactic = reference_tactic;
  }
  if (!sequel.rest) return;
  for (const Layer& layer : sequel.rest->layers) {
    ledger.rows.push_back(late_row(layer, *sequel.rest));
  }
}

ExecutionPath path_of(const Step& step, const LedgerRow& row, const Backend& backend) {
  if (row.tactic != reference_tactic) {
    const std::string unit = fmt::format("{}.{}", backend.name(), backend.instruction_set());
    if (!step.types) return {unit, row.precision, row.precision};
    return {unit, precision_of(step.types->factors), precision_of(step.types->sums)};
  }
  const bool integer = row.precision.find("int") != std::string::npos;
  return {"cpu.reference", row.precision, integer ? "int64" : "fp64"};
}

}  // namespace

Ledger ledger_of(const Plan& plan, const Backend& backend, const passes::Sequel* sequel) {
  Ledger ledger{.parameters = plan.graph.parameters};
  for (const Step& step : plan.steps) {
    LedgerRow row =
        step.layers.empty() ? conversion_row(plan.graph, step) : layer_row(plan.graph, step);
    row.tactic = step.tactic;
    row.executed_macs = step.executed_macs;
    row.bytes = step.bytes;
    if (step.executed_macs != 0) row.path = path_of(step, row, backend);
    ledger.rows.push_back(std::move(row));
  }
  if (sequel != nullptr) add_late_rows(ledger, plan.graph, *sequel);
  for (const Source& source : plan.graph.retired) {
    ledger.rows.push_back({.name = source.name,
                           .op = source.op,
                           .sources = {source.name},
                           .tactic = "folded",
                           .model_macs = source.macs,
                           .executed_macs = 0,
                           .other_ops = 0,
                           .bytes = 0});
  }
  return ledger;
}

}  // namespace tachy
