// What a graph tells of its outputs before it runs.
#pragma once

#include <optional>
#include <vector>

#include "engine/picture_settings.hpp"

namespace tachy {

/// Whether the shape of an output, for a picture that is prepared so, is plainly a detector's.
bool evidently_detects(const Graph& graph, const Preprocessing& settings,
                       std::optional<std::size_t> output);

/// Whether `output`, or else the first output with one number per sample, is a sum that nothing
/// has squeezed into a probability.
bool gives_lone_logit(const Graph& graph, std::optional<std::size_t> output);

}  // namespace tachy
