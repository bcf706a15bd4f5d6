#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tachy {

/// What an error in percent is a share of; evaluate/task_distance.hpp defines each.
enum class Measure : std::uint8_t { tensors, classes, boxes };

struct Reading {
  Measure measure = Measure::tensors;
  double percent = 0;
  /// It rests on many numbers. A few samples have few near ties between classes and mostly few
  /// boxes, so such a reading can be half of the truth.
  bool is_steady = true;
};

/// As files and JSON name them, in the order of the enum.
std::span<const std::string_view> words_for(Measure);

/// "the class probabilities", for messages.
std::string_view subject_of(Measure measure);

/// The error from which on a loss shows in the task's own score.
/// docs/reference/quantization.md has the measurements.
double tolerated_error(Measure measure);

}  // namespace tachy
