// The commonest ending of an INT8 or FP16 layer, done on sums that are still in registers: the
// scale and bias, perhaps a residual, the clamp, and bytes or halves. The operations are those of
// Finish.
#pragma once

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/kernels/codes.hpp"

namespace tachy::cpu {

/// For a destination that `is_plain`, and whole vectors of columns.
template <class Simd, DataType Code>
class PlainStore {
  using Result = Codes<Simd, Code>;
  using Element = typename Result::Element;
  using Sum = typename Result::Lanes;

 public:
  TACHY_INLINE explicit PlainStore(const CodedDestination& to)
      : to_(&to), encoder_(to.result.grid, to.low, to.high) {}

  /// What the sums of a vector of columns must start from.
  [[nodiscard]] TACHY_INLINE Sum start(std::int64_t column) const {
    if constexpr (Result::is_integer) {
      const auto weight_sums = load_as<typename Simd::Bits>(to_->weight_sums + column);
      return __builtin_bit_cast(Sum, weight_sums * static_cast<std::uint32_t>(-to_->zero));
    } else {
      return Simd::load(to_->bias + column);
    }
  }

  /// Stores the first `rows` rows.
  template <int Rows, int Vectors>
  TACHY_INLINE void store(const Sum (&sums)[Rows][Vectors], std::int64_t first_row,
                          std::int64_t first_column, std::int64_t rows = Rows) const {
    const CodedDestination& to = *to_;
    const std::int64_t stride = to.result.stride;
    auto* const corner = static_cast<Element*>(to.result.data) + first_row * stride + first_column;
    const float* const scales = to.scales;
    const float* const bias = to.bias;
    const CodedRows residual = to.residual;
    TACHY_UNROLL for (int v = 0; v < Vectors; ++v) {
      Float x[Rows];
      TACHY_UNROLL for (int r = 0; r < Rows; ++r) {
        x[r] = __builtin_convertvector(sums[r][v], Float);
        if constexpr (Result::is_integer) {
          const std::int64_t column = first_column + v * width;
          x[r] = Fused<Simd>::fma(x[r], Simd::load(scales + column), Simd::load(bias + column));
        }
      }
      if (residual.data != nullptr) {
        const auto* source = static_cast<const Element*>(residual.data) +
                             first_row * residual.stride + first_column + v * width;
        TACHY_UNROLL for (int r = 0; r < Rows; ++r, walk(source, residual.stride)) {
          if (r < rows) x[r] = Result::add_to(x[r], source, width, residual.grid);
        }
      }
      Element* target = corner + v * width;
      TACHY_UNROLL for (int r = 0; r < Rows; ++r, walk(target, stride)) {
        if (r < rows) encoder_.store(target, width, x[r]);
      }
    }
  }

 private:
  using Float = typename Simd::Float;

  static constexpr std::int64_t width = Simd::width;

  const CodedDestination* to_;
  typename Result::Encoder encoder_;
};

}  // namespace tachy::cpu
