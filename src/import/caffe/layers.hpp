// Caffe's layers, and those of its common forks, in our operators.
#pragma once

#include <span>
#include <string_view>

#include "import/caffe/layer_call.hpp"

namespace tachy::caffe {

struct LayerRule {
  std::string_view type;
  ValueIds (*translate)(LayerCall& call);  ///< Gives a value for each top.
};

std::span<const LayerRule> window_layers();
std::span<const LayerRule> arithmetic_layers();
std::span<const LayerRule> normalization_layers();
std::span<const LayerRule> shape_layers();

ValueIds translate_prior_box(LayerCall& call);

}  // namespace tachy::caffe
