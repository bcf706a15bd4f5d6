#include <algorithm>
#include <vector>

#include "ledger/dla.hpp"

namespace tachy {
namespace {

struct PlacedNode {
  const Node* node;
  bool on_dla;
};

/// The two processors take turns, and each runs all that is ready. A node's turn is then the first
/// of its own processor that is not before those of its inputs.
DlaSplit take_turns(const Graph& graph, const std::vector<PlacedNode>& nodes, bool dla_starts) {
  std::vector<std::int64_t> ready(graph.values.size());
  std::int64_t last = 0;
  for (const auto& [node, on_dla] : nodes) {
    std::int64_t turn = 0;
    for (const ValueId id : node->inputs) {
      if (id != no_value) turn = std::max(turn, ready[id]);
    }
    if ((turn % 2 == 0) != (on_dla == dla_starts)) ++turn;
    for (const ValueId id : node->outputs) {
      if (id != no_value) ready[id] = turn;
    }
    last = std::max(last, turn);
  }
  return {.parts = (last + (dla_starts ? 2 : 1)) / 2, .hand_overs = last};
}

}  // namespace

void mark_fallbacks(Ledger& ledger, const Graph& graph, DlaGeneration generation) {
  std::vector<PlacedNode> nodes;
  for (std::size_t index = 0; index < graph.layers.size(); ++index) {
    LedgerRow& row = ledger.rows[index];
    const Layer& layer = graph.layers[index];
    for (const Node& node : layer.nodes) {
      // Once a layer is on the GPU, the rest of its epilogue stays there.
      if (!row.fallback) {
        row.fallback = dla_objection(graph, node, generation, row.precision);
        if (row.fallback) row.fallback->is_whole = &node == &layer.main();
      }
      nodes.push_back({&node, !row.fallback});
    }
  }
  for (LedgerRow& row : ledger.rows) {
    if (row.is_late) row.fallback = {"late-shape", "shapes must be known before the run"};
  }
  if (nodes.empty()) {
    ledger.dla = DlaSplit{};
    return;
  }
  ledger.dla = std::ranges::min({take_turns(graph, nodes, false), take_turns(graph, nodes, true)},
                                {}, &DlaSplit::hand_overs);
  if (nodes.back().on_dla && std::ranges::any_of(ledger.rows, &LedgerRow::is_late))
    ++ledger.dla->hand_overs;
}

}  // namespace tachy
