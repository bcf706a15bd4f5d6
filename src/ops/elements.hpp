// References compute in one of three wide types, `double`, `std::int64_t` and `std::uint64_t`, and
// meet the thirteen element types only here. Every conversion is defined for every value, so that
// results are the same on every host:
//
// - to a float: to nearest, ties to even; every NaN becomes the positive quiet NaN;
// - float to integer: towards zero, saturating at 64 bits, NaN to 0; then as from an integer;
// - integer to integer: the low bits;
// - to bool: whether the value is not zero.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/data_type.hpp"
#include "tachy/tensor.hpp"

namespace tachy::ops {

/// Fills `values` with the elements at `offset`, `offset + stride`, ...
template <class Wide>
void load(const Tensor& tensor, std::int64_t offset, std::int64_t stride, std::span<Wide> values);

/// Writes `values` to the elements from `offset` on.
template <class Wide>
void store(std::span<const Wide> values, Tensor& tensor, std::int64_t offset = 0);

template <class Wide>
std::vector<Wide> load_all(const Tensor& tensor) {
  std::vector<Wide> values(tensor.size());
  load<Wide>(tensor, 0, 1, values);
  return values;
}

template <class Wide>
Tensor make_tensor(DataType type, Shape shape, std::span<const Wide> values) {
  Tensor tensor(type, std::move(shape));
  store(values, tensor);
  return tensor;
}

/// Calls `action` with a zero of the wide type that holds every value of `type`.
template <class Action>
void with_wide_type(DataType type, const Action& action) {
  if (is_floating(type)) {
    action(double{});
  } else if (type == DataType::uint64) {
    action(std::uint64_t{});
  } else {
    action(std::int64_t{});
  }
}

}  // namespace tachy::ops
