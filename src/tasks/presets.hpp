// What a preset says of a model's outputs. pictures/preprocessing.cpp has what it says of the
// input.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "pictures/preprocessing.hpp"

namespace tachy {

/// A family's exports differ in their heads, which their ports tell apart. `nullopt` for
/// `imagenet`, and for `ultralytics`, where the shapes decide.
std::optional<Head> head_of_preset(Preset preset, const Graph& graph);

/// For a user who has said nothing: the presets that give this head, each with what it is right
/// for.
std::string hint_on_presets_for(Head head, const Graph& graph);

/// Those of ImageNet's 1,000 classes, in the usual order.
const std::vector<std::string>& imagenet_names();
const std::vector<std::string>& imagenet_wordnet_ids();

}  // namespace tachy
