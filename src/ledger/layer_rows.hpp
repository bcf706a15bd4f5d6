// What a graph alone says about the rows of its layers, whatever runs them.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "graph/graph.hpp"
#include "ledger/ledger.hpp"
#include "passes/stages.hpp"

namespace tachy {

/// "fp32", "int8", ...
std::string precision_of(DataType type);

ValueId first_output(const Layer& layer);

/// The names, shapes, kind and model's work of layers that run as one. Their types are known.
LedgerRow row_of_layers(const Graph& graph, std::span<const std::size_t> layers);

/// The bytes of a look-up's table that its result cannot have touched; 0 for any other node.
std::int64_t untouched_bytes(const Graph& graph, const Node& node);

/// A row for each deciding layer of the sequel, then one for each of the rest.
void add_late_rows(Ledger& ledger, const Graph& graph, const passes::Sequel& sequel);

/// A row for each product that never runs.
void add_folded_rows(Ledger& ledger, const Graph& graph);

}  // namespace tachy
