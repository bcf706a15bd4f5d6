// Between the codes of a grid in memory and the lanes of a vector.
#pragma once

#include <cstdint>
#include <type_traits>

#include "cpu/simd/vector.hpp"
#include "graph/grid.hpp"

namespace tachy::cpu {

template <class Simd, DataType Code>
struct Codes {
  static constexpr bool is_bytes = Code == DataType::uint8;
  static constexpr bool is_integer = is_bytes || Code == DataType::int16;

  using Float = typename Simd::Float;
  using Int = typename Simd::Int;
  using Lanes = std::conditional_t<is_integer, Int, Float>;
  using Element =
      std::conditional_t<is_bytes, std::uint8_t,
                         std::conditional_t<Code == DataType::float32, float, std::int16_t>>;

  /// Up to `count` codes, less the grid's zero. The other lanes are of no use.
  TACHY_INLINE static Lanes load(const Element* source, std::int64_t count, std::int32_t zero = 0) {
    if constexpr (is_bytes) {
      return Simd::widen_bytes(load_up_to<typename Simd::Bytes>(source, count)) - zero;
    } else if constexpr (is_integer) {
      return Simd::widen_shorts(load_up_to<typename Simd::Shorts>(source, count));
    } else if constexpr (Code == DataType::float16) {
      return Simd::widen_halves(load_up_to<typename Simd::Halves>(source, count));
    } else {
      return Simd::load_up_to(source, count);
    }
  }

  /// The numbers that they stand for.
  TACHY_INLINE static Float decode(const Element* source, std::int64_t count, const Grid& grid) {
    const Lanes lanes = load(source, count, grid.zero);
    if constexpr (is_integer) {
      return __builtin_convertvector(lanes, Float) * grid.scale;
    } else {
      return lanes;
    }
  }

  /// Clamps numbers to [low, high] and moves them to a grid.
  class Encoder {
   public:
    TACHY_INLINE explicit Encoder(const Grid& grid, float low = -__builtin_inff(),
                                  float high = __builtin_inff())
        : low_(low), high_(high) {
      if constexpr (is_integer) {
        // Rounding keeps the order of numbers, so one clamp serves the caller and the codes.
        factor_ = 1 / grid.scale;
        const auto lowest = static_cast<float>((is_bytes ? 0 : -32768) - grid.zero);
        const auto highest = static_cast<float>((is_bytes ? 255 : 32767) - grid.zero);
        const auto within = [=](float x) __attribute__((always_inline)) {
          return x > lowest ? (x < highest ? x : highest) : lowest;
        };
        low_ = within(low * factor_);
        high_ = within(high * factor_);
        zero_ = grid.zero - __builtin_bit_cast(std::int32_t, rounder);
      }
    }

    TACHY_INLINE void store(Element* target, std::int64_t count, Float x) const {
      if constexpr (is_bytes) {
        store_up_to(target, Simd::narrow_to_bytes(codes(x)), count);
      } else if constexpr (is_integer) {
        store_up_to(target, Simd::narrow_to_shorts(codes(x)), count);
      } else {
        x = Simd::clamp(x, Simd::broadcast(low_), Simd::broadcast(high_));
        if constexpr (Code == DataType::float16) {
          store_up_to(target, Simd::narrow_to_halves(x), count);
        } else {
          Simd::store_up_to(target, x, count);
        }
      }
    }

    /// The code less the zero, for an integer grid.
    [[nodiscard]] TACHY_INLINE Float steps(Float x) const { return rounded(x) - rounder; }

   private:
    // Adding it rounds to an integer, and leaves that in the low bits.
    static constexpr float rounder = 0x1.8p23F;

    [[nodiscard]] TACHY_INLINE Float rounded(Float x) const {
      // In this order of operands, a NaN gives the bound.
      const Float floored = Simd::at_least(Simd::broadcast(low_), x * factor_);
      return Simd::at_most(floored, Simd::broadcast(high_)) + rounder;
    }

    [[nodiscard]] TACHY_INLINE Int codes(Float x) const {
      return __builtin_bit_cast(Int, rounded(x)) + zero_;
    }

    float low_;
    float high_;
    float factor_ = 1;
    std::int32_t zero_ = 0;
  };

  template <class Vector>
  TACHY_INLINE static Vector load_up_to(const Element* source, std::int64_t count) {
    const std::int64_t bytes = count * std::int64_t{sizeof(Element)};
    return bytes >= std::int64_t{sizeof(Vector)} ? load_as<Vector>(source)
                                                 : Simd::template load_some<Vector>(source, bytes);
  }

  template <class Vector>
  TACHY_INLINE static void store_up_to(Element* target, Vector vector, std::int64_t count) {
    const std::int64_t bytes = count * std::int64_t{sizeof(Element)};
    if (bytes >= std::int64_t{sizeof(Vector)}) {
      store_as(target, vector);
    } else {
      Simd::store_some(target, vector, bytes);
    }
  }
};

/// Calls `visit` with the Codes of a type that is known only at run time.
template <class Simd, class Visit>
TACHY_INLINE void with_codes(DataType code, Visit visit) {
  if (code == DataType::uint8) {
    visit(Codes<Simd, DataType::uint8>());
  } else if (code == DataType::int16) {
    visit(Codes<Simd, DataType::int16>());
  } else if (code == DataType::float16) {
    visit(Codes<Simd, DataType::float16>());
  } else {
    visit(Codes<Simd, DataType::float32>());
  }
}

}  // namespace tachy::cpu
