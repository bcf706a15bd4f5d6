// The ledger of a network on hardware that Tachy does not plan for. A row is a layer with its
// epilogue, as any compiler fuses them, so it is the same on every host. What is executed is
// unknown.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "graph/graph.hpp"
#include "ledger/device.hpp"

namespace tachy {

/// For an optimised graph and the shapes of its inputs. With a `precision`, every real number is
/// taken to have it; without one, layers have their own. Rows get the device's paths, and its DLA's
/// fallbacks if it has one.
Ledger graph_ledger(const Graph& graph, std::span<const Shape> input_shapes, const Device& device,
                    std::optional<std::string_view> precision);

}  // namespace tachy
