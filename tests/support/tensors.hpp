#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "tachy/tensor.hpp"

namespace tachy::test {

template <class T = float>
Tensor tensor(Shape shape, const std::vector<T>& values) {
  Tensor result(data_type_of<T>(), std::move(shape));
  TACHY_ASSERT(values.size() == result.size());
  std::ranges::copy(values, result.mutable_values<T>().begin());
  return result;
}

template <class T = float>
std::vector<T> elements(const Tensor& tensor) {
  const auto values = tensor.values<T>();
  return {values.begin(), values.end()};
}

/// A one-dimensional int64 tensor, as shapes and axes are given.
Tensor integers(const std::vector<std::int64_t>& values);

Tensor filled(Shape shape, float value);

/// Uniform in [low, high), the same for the same seed.
Tensor random_tensor(Shape shape, std::uint32_t seed, float low = -1, float high = 1);

/// |actual - expected| / |expected| in the L2 norm; infinite if the shapes differ.
double relative_error(const Tensor& actual, const Tensor& expected);

}  // namespace tachy::test
