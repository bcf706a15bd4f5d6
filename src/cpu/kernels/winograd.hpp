// The two-dimensional transforms of Winograd convolution (Lavin and Gray, 2016), a vector of
// channels at a time: down the columns, then along the rows. The epilogue is part of the last one.
#pragma once

#include "cpu/kernels/epilogue.hpp"
#include "cpu/kernels/winograd_matrices.hpp"

namespace tachy::cpu {

template <class Simd, int M>
class Winograd {
 public:
  [[gnu::flatten]] static void transform_weights(const float* taps, std::int64_t count,
                                                 float* transformed, std::int64_t position_stride) {
    for (std::int64_t at = 0; at < count; at += width) {
      transform<3, span, Matrices::weights>(taps + at, 3 * count, count, load_whole,
                                            scatter(transformed + at, position_stride));
    }
  }

  [[gnu::flatten]] static void transform_input(const TileRun& run, const float* picture,
                                               std::int64_t pixel_stride) {
    const std::int64_t row_stride = run.width * pixel_stride;
    const std::int64_t channels = run.channels;
    const std::int64_t position_stride = run.position_stride;
    for (std::int64_t tile = 0; tile < run.tiles; ++tile) {
      const std::int64_t left = run.left + tile * M;
      const float* corner = picture + (run.top * row_stride + left * pixel_stride);
      float* target = run.transformed + tile * run.tile_stride;
      const auto transform_at = [&](std::int64_t channel, auto load) {
        transform<span, span, Matrices::input>(corner + channel, row_stride, pixel_stride, load,
                                               scatter(target + channel, position_stride));
      };

      const std::uint64_t real = real_pixels(run, left);
      std::int64_t channel = 0;
      if (real == all_pixels) {
        for (; channel + width <= channels; channel += width) transform_at(channel, load_whole);
      }
      for (; channel < channels; channel += width) {
        std::uint64_t remaining = real;
        asm("" : "+r"(remaining));  // or each test is hoisted into a flag of its own
        transform_at(channel, [&](const float* pixel, int y, int x) {
          const bool present = (remaining >> (y * span + x) & 1U) != 0;
          return present ? Simd::load_up_to(pixel, channels - channel) : Float{};
        });
      }
    }
  }

  [[gnu::flatten]] static void transform_output(const TileRun& arguments, const Destination& to,
                                                std::int64_t first_row, std::int64_t first_column) {
    const TileRun run = arguments;
    const std::int64_t rows = smaller(M, run.height - run.top);
    const std::int64_t first_pixel = first_row + run.top * run.width + run.left;
    for (std::int64_t tile = 0; tile < run.tiles; ++tile) {
      const std::int64_t pixels = run.width - run.left - tile * M;
      for (std::int64_t channel = 0; channel < run.channels; channel += width) {
        const std::int64_t columns = run.channels - channel;
        const std::int64_t at = first_column + channel;
        const Float bias = load_bias<Simd>(to, at, columns);
        std::int64_t pixel = first_pixel + tile * M;
        const auto store_line = [&](int y, const Float(&line)[M]) {
          if (y >= rows) return;
          Float sums[M][1];
          TACHY_UNROLL for (int x = 0; x < M; ++x) sums[x][0] = line[x] + bias;
          store_tile<Simd>(to, pixel, pixels, at, columns, sums);
          pixel += run.width;
        };
        transform<span, M, Matrices::output>(run.transformed + tile * run.tile_stride + channel,
                                             span * run.position_stride, run.position_stride,
                                             load_whole, store_line);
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
  static constexpr std::uint64_t all_pixels = ~std::uint64_t{0} >> (64 - span * span);

  static constexpr auto load_whole = [](const float* pixel, int /*y*/, int /*x*/) {
    return Simd::load(pixel);
  };

  /// Stores lines of positions, one after another.
  static auto scatter(float* target, std::int64_t stride) {
    return [=](int /*y*/, const Float(&line)[span]) mutable {
      TACHY_UNROLL for (int x = 0; x < span; ++x, walk(target, stride))
          Simd::store(target, line[x]);
    };
  }

  /// A bit for each pixel of a tile, row by row: whether it is no padding.
  static std::uint64_t real_pixels(const TileRun& run, std::int64_t left) {
    const auto within = [](std::int64_t first, std::int64_t size, int bits) {
      const auto below = [=](std::int64_t count) {
        return count >= span ? ~std::uint64_t{0} >> (64 - span * bits)
                             : (std::uint64_t{1} << larger(count, 0) * bits) - 1;
      };
      return below(size - first) & ~below(-first);
    };
    constexpr std::uint64_t each_row = all_pixels / ((1U << span) - 1);
    return within(run.top, run.height, span) & within(left, run.width, 1) * each_row;
  }

  template <int From, int To, auto Line, class Load, class StoreLine>
  static void transform(const float* corner, std::int64_t down, std::int64_t across, Load load,
                        StoreLine store_line) {
    Float halfway[To][From];
    TACHY_UNROLL for (int x = 0; x < From; ++x, walk(corner, across)) {
      Float before[From];
      Float after[To];
      const float* source = corner;
      TACHY_UNROLL for (int y = 0; y < From; ++y, walk(source, down)) before[y] =
          load(source, y, x);
      Line(before, after);
      TACHY_UNROLL for (int y = 0; y < To; ++y) halfway[y][x] = after[y];
    }
    TACHY_UNROLL for (int y = 0; y < To; ++y) {
      Float after[To];
      Line(halfway[y], after);
      store_line(y, after);
    }
  }
};

}  // namespace tachy::cpu
