// One node on its way into the graph.
//
// TensorFlow keeps channels last, and our convolutions want them second. So that a chain of them
// has no Transpose between its links, a tensor stays in whatever order its producer left it, until
// a reader needs another.
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <vector>

#include "import/graph_writer.hpp"
#include "import/uff/messages.hpp"

namespace tachy::uff {

/// A tensor of the model, transposed by `order`. An empty order is the model's own.
struct Arranged {
  ValueId id = no_value;
  Integers order;
};

/// The same tensor in another order.
ValueId rearrange(GraphWriter& writer, const Arranged& tensor, Integers order = {});

struct NodeCall {
  GraphWriter& writer;
  const UffNode& node;
  std::vector<Arranged> inputs;

  /// Throws if there is no such input.
  [[nodiscard]] const Arranged& input(std::size_t index) const;
  [[nodiscard]] std::size_t rank(std::size_t index) const {
    return writer.shape(input(index).id).size();
  }

  /// An input in the model's own order.
  [[nodiscard]] ValueId plain(std::size_t index) const { return rearrange(writer, input(index)); }

  /// An input in the order that the node's operation is defined on.
  [[nodiscard]] Arranged canonical(std::size_t index) const;

  /// The elements of an input that must be a constant.
  [[nodiscard]] Integers integers(std::size_t index) const;

  /// Where an axis of the model lies in the first input.
  [[nodiscard]] std::int64_t held_axis(std::int64_t axis) const;
};

struct NodeRule {
  std::string_view operation;
  Arranged (*translate)(const NodeCall& call);
};

std::span<const NodeRule> arithmetic_nodes();
std::span<const NodeRule> shape_nodes();

}  // namespace tachy::uff
