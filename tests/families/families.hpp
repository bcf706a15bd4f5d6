// Families of random graphs, each around one kind of layer. They know nothing of tactics: whatever
// tactic offers to run a layer of theirs is tested on it.
#pragma once

#include <cstdint>
#include <ostream>
#include <vector>

#include "support/random_graph.hpp"

namespace tachy::test {

struct Family {
  const char* name;
  std::uint32_t seeds;
  /// Gives the outputs. A large graph has several blocks, and work enough for several threads.
  std::vector<ValueId> (*build)(RandomGraph& graph, bool large);
  bool on_codes = false;
  bool same_everywhere = false;  ///< Its bits depend on neither instruction set nor tactic.
  double tolerance = 0;          ///< Beyond float32's rounding.
  bool may_round_apart = false;  ///< A narrow result may be one code from the reference's.

  /// What `all_close` needs to allow that.
  [[nodiscard]] std::vector<Grid> loose_grids(const Trial& trial) const {
    std::vector<Grid> grids;
    grids.reserve(trial.optimized.outputs.size());
    for (const GraphPort& port : trial.optimized.outputs) {
      grids.push_back(may_round_apart ? trial.optimized.values[port.value].grid : Grid{});
    }
    return grids;
  }

  [[nodiscard]] Trial trial(std::uint32_t seed) const {
    RandomGraph graph(seed);
    const std::vector<ValueId> outputs = build(graph, seed % 8 == 7);
    return graph.trial(outputs);
  }
};

inline void PrintTo(const Family& family, std::ostream* out) { *out << family.name; }

std::vector<Family> convolution_families();
std::vector<Family> coded_families();
std::vector<Family> matrix_families();
std::vector<Family> other_families();
std::vector<Family> plugin_families();

inline std::vector<Family> all_families() {
  std::vector<Family> families;
  for (const auto& some : {convolution_families(), coded_families(), matrix_families(),
                           other_families(), plugin_families()}) {
    families.insert(families.end(), some.begin(), some.end());
  }
  return families;
}

/// Every tactic must be tested on so many.
inline constexpr int fewest_graphs = 8;

}  // namespace tachy::test
