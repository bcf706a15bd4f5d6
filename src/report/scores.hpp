// What `eval` and `compare` print.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "evaluate/accuracy.hpp"
#include "evaluate/comparison.hpp"

namespace tachy {

std::string format_accuracy(const Accuracy& accuracy, const AnswerLimits& limits);

std::string format_json(const Accuracy& accuracy, const AnswerLimits& limits,
                        const std::vector<std::string>& class_names);

/// In lines of at most `width` columns.
std::string format_comparison(const Comparison& comparison, std::size_t width);

std::string format_json(const Comparison& comparison);

}  // namespace tachy
