// The two-dimensional transforms of Winograd convolution (Lavin and Gray, 2016), a vector of
// channels at a time: down the columns, then along the rows. The epilogue is part of the last one.
#pragma once

#include "cpu/kernels/epilogue.hpp"
#include "cpu/kernels/winograd_matrices.hpp"

namespace tachy::cpu {

template <class Simd, int M>
class Winograd {
 public:
  static void transform_weights(const float* taps, std::int64_t count, float* transformed,
                                std::int64_t position_stride) {
    for (std::int64_t at = 0; at < count; at += width) {
      transform<3, span, Matrices::weights>(
          [&](int y, int x) { return Simd::load(taps + (y * 3 + x) * count + at); },
          [&](int y, int x, Float value) {
            Simd::store(transformed + (y * span + x) * position_stride + at, value);
          });
    }
  }

  static void transform_input(const TileRun& arguments, const float* picture,
                              std::int64_t pixel_stride) {
    const TileRun run = arguments;
    const std::int64_t row_stride = run.width * pixel_stride;
    for (std::int64_t tile = 0; tile < run.tiles; ++tile) {
      const std::int64_t left = run.left + tile * M;
      const std::int64_t corner = run.top * row_stride + left * pixel_stride;
      float* target = run.transformed + tile * run.tile_stride;
      std::int64_t channel = 0;
      const auto store = [&](int y, int x, Float value) {
        Simd::store(target + (y * span + x) * run.position_stride + channel, value);
      };
      const auto at = [&](int y, int x) {
        return picture + (corner + y * row_stride + x * pixel_stride + channel);
      };
      const std::uint32_t rows = inside(run.top, run.height);
      const std::uint32_t columns = inside(left, run.width);
      if ((rows & columns) == (1U << span) - 1) {
        for (; channel + width <= run.channels; channel += width) {
          transform<span, span, Matrices::input>([&](int y, int x) { return Simd::load(at(y, x)); },
                                                 store);
        }
      }
      for (; channel < run.channels; channel += width) {
        transform<span, span, Matrices::input>(
            [&](int y, int x) {
              const bool real = ((rows >> y) & (columns >> x) & 1U) != 0;
              return real ? Simd::load_up_to(at(y, x), run.channels - channel) : Float{};
            },
            store);
      }
    }
  }

  static void transform_output(const TileRun& arguments, const Destination& destination,
                               std::int64_t first_row, std::int64_t first_column) {
    const TileRun run = arguments;
    const Destination to = destination;
    const std::int64_t rows = smaller(M, run.height - run.top);
    const std::int64_t first_pixel = first_row + run.top * run.width + run.left;
    for (std::int64_t tile = 0; tile < run.tiles; ++tile) {
      const std::int64_t columns = smaller(M, run.width - run.left - tile * M);
      const std::int64_t corner = first_pixel + tile * M;
      const float* source = run.transformed + tile * run.tile_stride;
      for (std::int64_t channel = 0; channel < run.channels; channel += width) {
        const std::int64_t count = run.channels - channel;
        const std::int64_t column = first_column + channel;
        const Float bias = load_bias<Simd>(to, column, count);
        Float sums[M][M][1];
        transform<span, M, Matrices::output>(
            [&](int y, int x) {
              return Simd::load(source + (y * span + x) * run.position_stride + channel);
            },
            [&](int y, int x, Float value) { sums[y][x][0] = value + bias; });
        if (rows == M && columns == M && count >= width) {
          TACHY_UNROLL for (int y = 0; y < M; ++y) {
            store_tile<Simd>(to, corner + y * run.width, column, sums[y]);
          }
          continue;
        }
        for (std::int64_t y = 0; y < rows; ++y) {
          for (std::int64_t x = 0; x < columns; ++x) {
            store_sums<Simd>(to, corner + y * run.width + x, column, count, sums[y][x][0]);
          }
        }
      }
    }
    const std::int64_t pixels = smaller(run.tiles * M, run.width - run.left);
    for (std::int64_t y = 0; y < rows; ++y) {
      run_stages(to, first_pixel + y * run.width, pixels, first_column, run.channels);
    }
  }

 private:
  using Float = typename Simd::Float;
  using Matrices = WinogradMatrices<Simd, M>;

  static constexpr int span = M + 2;
  static constexpr std::int64_t width = Simd::width;

  /// Bit i says whether `first + i` lies in [0, size).
  TACHY_INLINE static std::uint32_t inside(std::int64_t first, std::int64_t size) {
    std::uint32_t bits = 0;
    for (int i = 0; i < span; ++i) bits |= first + i >= 0 && first + i < size ? 1U << i : 0;
    return bits;
  }

  template <int From, int To, auto Line, class Load, class Store>
  TACHY_INLINE static void transform(Load load, Store store) {
    Float halfway[To][From];
    TACHY_UNROLL for (int x = 0; x < From; ++x) {
      Float before[From];
      Float after[To];
      TACHY_UNROLL for (int y = 0; y < From; ++y) before[y] = load(y, x);
      Line(before, after);
      TACHY_UNROLL for (int y = 0; y < To; ++y) halfway[y][x] = after[y];
    }
    TACHY_UNROLL for (int y = 0; y < To; ++y) {
      Float after[To];
      Line(halfway[y], after);
      TACHY_UNROLL for (int x = 0; x < To; ++x) store(y, x, after[x]);
    }
  }
};

}  // namespace tachy::cpu
