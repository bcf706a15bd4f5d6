// What `tachy eval` says.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "evaluate/accuracy.hpp"

namespace tachy {

std::string format_accuracy(const Accuracy& accuracy, const AnswerLimits& limits);

std::string format_json(const Accuracy& accuracy, const AnswerLimits& limits,
                        const std::vector<std::string>& class_names,
                        std::span<const std::string> warnings);

}  // namespace tachy
