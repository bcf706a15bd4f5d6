#include "quantize/variety.hpp"

#include <algorithm>
#include <functional>
#include <string_view>

#include "base/shape.hpp"

namespace tachy::quantize {
namespace {

constexpr std::size_t most_hashed_feeds = 64;

bool is_uniform(std::span<const float> values) {
  return std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end();
}

/// Whether it is more than one number, or in a picture than one for each plane.
bool has_detail(const Tensor& tensor) {
  if (tensor.type() != DataType::float32) return true;
  const std::span<const float> values = tensor.values<float>();
  const Shape& shape = tensor.shape();
  const auto plane = static_cast<std::size_t>(shape.size() == 4 ? shape[2] * shape[3] : 0);
  if (plane <= 1) return !is_uniform(values);
  for (std::size_t first = 0; first < values.size(); first += plane) {
    if (!is_uniform(values.subspan(first, plane))) return true;
  }
  return false;
}

bool repeats(const Tensor& earlier, const Tensor& now) {
  if (std::ranges::equal(earlier.bytes(), now.bytes())) return true;
  if (earlier.type() != DataType::float32 || now.type() != DataType::float32) return false;
  // Late sizes may change while the value does not.
  const std::span<const float> before = earlier.values<float>();
  const std::span<const float> after = now.values<float>();
  return !before.empty() && is_uniform(before) && is_uniform(after) &&
         (after.empty() || after.front() == before.front());
}

std::size_t hash_of_feed(const Feed& feed) {
  std::size_t hash = 0;
  for (const Tensor& tensor : feed) {
    const std::string_view bytes(reinterpret_cast<const char*>(tensor.bytes().data()),
                                 tensor.bytes().size());
    hash = 31 * hash + std::hash<std::string_view>{}(bytes);
  }
  return hash;
}

}  // namespace

void Variety::add(const Feed& feed) {
  if (feeds_++ == 0) {
    for (const Tensor& tensor : feed) inputs_.push_back({tensor.clone()});
  }
  for (std::size_t port = 0; port < feed.size(); ++port) {
    Input& input = inputs_[port];
    input.varies = input.varies || !repeats(input.first, feed[port]);
    input.has_detail = input.has_detail || has_detail(feed[port]);
  }
  if (hashes_.size() < most_hashed_feeds && hashes_.insert(hash_of_feed(feed)).second) {
    distinct_samples_ += feed.empty() || feed[0].shape().size() < 2 ? 1 : feed[0].shape().front();
  }
}

bool Variety::is_constant_float(std::size_t port) const {
  const auto& [first, varies, detailed] = inputs_[port];
  if (first.type() != DataType::float32) return false;
  const bool is_picture = first.shape().size() == 4 && first.shape()[2] * first.shape()[3] > 1;
  // A lone sample repeats nothing, so only its own elements can tell.
  return varies ? is_picture && !detailed : feeds_ > 1 || !detailed;
}

bool Variety::is_blank() const {
  return !inputs_.empty() && std::ranges::none_of(inputs_, [](const Input& input) {
    return input.varies || input.has_detail;
  });
}

}  // namespace tachy::quantize
