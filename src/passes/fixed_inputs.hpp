// An input may be fixed at one value. The layers then read a constant, so an If on it is replaced
// by its branch. The port stays, with that value, so that callers may go on passing it, and so that
// a run can refuse any other.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "graph/graph.hpp"

namespace tachy::passes {

/// For a graph that has yet to be optimised. `value` must have the type of the port.
void fix_input(Graph& graph, std::size_t port, const Tensor& value);

/// Throws if a fixed input is given another value. `inputs` have the types of their ports.
void check_fixed_inputs(std::span<const GraphPort> ports, std::span<const Tensor> inputs);

std::size_t count_free_inputs(std::span<const GraphPort> ports);

/// "16000", "true" or "0.5,2": the elements, with all their digits.
std::string format_elements(const Tensor& tensor);

// A switch is a small input, such as a sample rate or a flag, that picks the branch of an If. While
// it is free, the layers inside have no shapes: they have no MAC counts, and cannot be quantized.
// That matters when they are the body of the network, which is judged by their share of its
// constants, since their work is just what is unknown.

bool has_branches(const Graph& graph);

/// The indices of the switches of an optimised graph, if the Ifs that they alone decide hold most
/// of its constants; otherwise none. Only an input that `may_be_fixed` can be one.
std::vector<std::size_t> switches_of_body(
    const Graph& graph, const std::function<bool(const GraphPort&)>& may_be_fixed);

/// A constant that the graph tests an input for, as an example of its values; or an empty handle.
Tensor tested_value(const Graph& graph, const GraphPort& input);

}  // namespace tachy::passes
