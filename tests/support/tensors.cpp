#include "support/tensors.hpp"

#include <cmath>
#include <limits>
#include <random>

namespace tachy::test {

Tensor integers(const std::vector<std::int64_t>& values) {
  return tensor<std::int64_t>({std::ssize(values)}, values);
}

Tensor filled(Shape shape, float value) {
  Tensor result(DataType::float32, std::move(shape));
  std::ranges::fill(result.mutable_values<float>(), value);
  return result;
}

Tensor random_tensor(Shape shape, std::uint32_t seed, float low, float high) {
  Tensor result(DataType::float32, std::move(shape));
  std::mt19937 generator(seed);
  for (float& value : result.mutable_values<float>()) {
    value = low + (high - low) * static_cast<float>(generator() >> 8U) * 0x1p-24F;
  }
  return result;
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  if (actual.shape() != expected.shape()) return std::numeric_limits<double>::infinity();
  const auto found = actual.values<float>();
  const auto wanted = expected.values<float>();
  double error = 0;
  double norm = 0;
  for (std::size_t index = 0; index < wanted.size(); ++index) {
    const double value = wanted[index];
    const double difference = found[index] - value;
    error += difference * difference;
    norm += value * value;
  }
  return error == 0 ? 0 : std::sqrt(error / norm);
}

}  // namespace tachy::test
