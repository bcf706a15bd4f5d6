// How channels pass through the nodes of a convolutional network, also where its sizes are late.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "graph/graph.hpp"

namespace tachy::quantize {

/// `count` channels of a result are those of an input, so that a positive factor on one of them
/// comes out as the same factor.
struct Passage {
  std::size_t input = 0;  ///< Among the node's.
  std::size_t first_in = 0;
  ValueId result = no_value;
  std::size_t first_out = 0;
  std::size_t count = 0;
};

class ChannelFlow {
 public:
  explicit ChannelFlow(const Graph& graph);

  /// 0 unless the value is known to be float32 data with planes of channels.
  [[nodiscard]] std::size_t channels(ValueId id) const { return layouts_[id].channels; }

  /// They cover all the node's results, or there are none.
  [[nodiscard]] std::vector<Passage> passages(const Node& node) const;

 private:
  struct Planes {
    std::size_t channels = 0;
    std::size_t rank = 0;
  };

  void derive_results(const Node& node);
  [[nodiscard]] std::vector<Passage> through_arithmetic(const Node& node) const;
  [[nodiscard]] std::vector<Passage> through_concat(const Node& node) const;
  [[nodiscard]] std::vector<Passage> through_cut(const Node& node) const;

  const Graph& graph_;
  std::vector<Planes> layouts_;
  std::vector<const Node*> writers_;
  std::vector<std::size_t> uses_;
};

}  // namespace tachy::quantize
