// The masks of labelled objects. Each protocol fills outlines in its own way.
#pragma once

#include <span>
#include <vector>

#include "datasets/labels.hpp"
#include "pictures/preprocessing.hpp"

namespace tachy {

/// In the picture's pixels, as pycocotools fills it.
Mask mask_in_picture(const LabelledObject& object, Extent size);

/// As `yolo val` makes them: filled by OpenCV in the input's pixels, and shrunk to `cells`. Where
/// objects overlap, the smaller one keeps the cell.
std::vector<Mask> masks_in_prototypes(std::span<const LabelledObject> objects,
                                      const LetterboxTransform& transform, Extent cells);

}  // namespace tachy
