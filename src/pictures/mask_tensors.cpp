#include "pictures/mask_tensors.hpp"

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "base/fork_safe_mutex.hpp"

namespace tachy {

struct MaskTensors::Spares {
  static constexpr std::size_t most_bytes = 64 << 20;

  Tensor take(const Shape& shape) {
    const std::lock_guard lock(mutex);
    if (!tensors.empty() && tensors.back().shape() != shape) tensors.clear();
    tensors.reserve(most_tensors);
    if (tensors.empty()) return {};
    Tensor tensor = std::move(tensors.back());
    tensors.pop_back();
    return tensor;
  }

  /// It allocates nothing, since a destructor calls it.
  void give_back(const Tensor& tensor) {
    const std::lock_guard lock(mutex);
    const bool has_room =
        tensors.size() < most_tensors && (tensors.size() + 1) * tensor.size() <= most_bytes;
    if (has_room && (tensors.empty() || tensors.back().shape() == tensor.shape()))
      tensors.push_back(tensor);
  }

  static constexpr std::size_t most_tensors = 300;
  ForkSafeMutex mutex;
  std::vector<Tensor> tensors;  ///< All of one shape.
};

MaskTensors::MaskTensors() : spares_(std::make_shared<Spares>()) {}

Tensor MaskTensors::tensor_of(const Mask& mask) {
  const Shape shape{mask.size.height, mask.size.width};
  Tensor memory = spares_->take(shape);
  if (memory) {
    std::ranges::fill(memory.mutable_bytes(), std::byte{0});
    set_pixels(mask, memory.mutable_values<bool>().data());
  } else {
    memory = tachy::tensor_of(mask);
  }
  void* const pixels = memory.mutable_bytes().data();
  const auto give_back = [memory, spares = std::weak_ptr(spares_)](const void*) {
    if (const std::shared_ptr<Spares> alive = spares.lock()) alive->give_back(memory);
  };
  return Tensor::borrow(DataType::boolean, shape, pixels,
                        std::shared_ptr<const void>(pixels, give_back));
}

}  // namespace tachy
