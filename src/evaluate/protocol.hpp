#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tachy {

/// Whose rules the scores follow: those of pycocotools, or of `yolo val`.
enum class Protocol : std::uint8_t { coco, ultralytics };

std::span<const std::string_view> words_for(Protocol);

}  // namespace tachy
