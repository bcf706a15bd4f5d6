// Which output holds the answer, and in what form. Settings decide where they speak; shapes do the
// rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/picture_settings.hpp"

namespace tachy {

struct OutputFormat {
  ModelTask task = ModelTask::none;  ///< `none`, `classify` or `detect`.
  std::size_t output = 0;
  std::int64_t classes = 0;  ///< 0 where the boxes carry class numbers and there are no names.
  Head head = Head::yolov5;
  bool boxes_last = false;  ///< The last axis counts the boxes, and not their fields.
};

/// Throws if the settings name a task that no output suits. `input` is the picture's tensor.
OutputFormat output_format(const AnswerSettings& settings, std::span<const Shape> outputs,
                           Extent input);

}  // namespace tachy
