// Predictions on a picture: masks, then boxes and skeletons, then labels.
#pragma once

#include <cstdint>
#include <span>

#include "pictures/mask.hpp"
#include "tachy/picture.hpp"

namespace tachy {

enum class Captions : std::uint8_t { names_and_scores, names };

/// `masks` are those of the predictions, or none at all.
Picture draw(const Picture& picture, std::span<const Prediction> predictions,
             std::span<const Mask> masks, Captions captions = Captions::names_and_scores);

}  // namespace tachy
