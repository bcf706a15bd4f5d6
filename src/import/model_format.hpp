#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace tachy {

enum class ModelFormat : std::uint8_t { onnx, prototxt, caffemodel, uff };

/// What a file is meant to be, sound or not. ONNX stands for anything else as well.
ModelFormat format_of_model(std::span<const std::byte> file);

}  // namespace tachy
