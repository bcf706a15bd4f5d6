#include "evaluate/measure.hpp"

#include <array>

namespace tachy {
namespace {

constexpr std::array<std::string_view, 3> measure_words{"tensors", "classes", "boxes"};
constexpr std::array<std::string_view, 3> measure_subjects{"the output tensors",
                                                           "the class probabilities", "the boxes"};
constexpr std::array tolerated_errors{8.0, 5.0, 10.0};

}  // namespace

std::span<const std::string_view> words_for(Measure) { return measure_words; }

std::string_view subject_of(Measure measure) {
  return measure_subjects.at(static_cast<std::size_t>(measure));
}

double tolerated_error(Measure measure) {
  return tolerated_errors.at(static_cast<std::size_t>(measure));
}

}  // namespace tachy
