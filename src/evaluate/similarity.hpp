// How alike a prediction and a labelled object are, from 0 to 1. Against a crowd, the share of the
// prediction that lies inside it stands for the IoU.
#pragma once

#include <span>
#include <vector>

#include "datasets/labels.hpp"
#include "pictures/mask.hpp"

namespace tachy {

double box_similarity(const Box& found, const LabelledObject& truth);

double mask_similarity(const Mask& found, const Mask& truth, bool is_crowd);

/// COCO's object keypoint similarity. `sigmas` has a value for each point.
double keypoint_similarity(std::span<const Keypoint> found, const LabelledObject& truth,
                           std::span<const double> sigmas);

/// COCO's for the 17 points of a person, and else Ultralytics' 1 / points.
std::vector<double> usual_sigmas(std::size_t points);

}  // namespace tachy
