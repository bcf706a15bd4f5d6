// Depthwise convolution, a vector of channels by `depthwise_tile` pixels at a time. Loads limit it,
// so for the usual kernel widths each input is loaded once and feeds every output that it touches.
#pragma once

#include "cpu/kernels/epilogue.hpp"

namespace tachy::cpu {

template <class Simd>
class Depthwise {
 public:
  static void run(const DepthwiseRow& row, const Destination& to) {
    const auto is = [&](int kernel_width, int stride) {
      return row.kernel_width == kernel_width && row.stride == stride && row.dilation == 1;
    };
    if (is(3, 1)) {
      run_row<3, 1>(row, to);
    } else if (is(3, 2)) {
      run_row<3, 2>(row, to);
    } else if (is(5, 1)) {
      run_row<5, 1>(row, to);
    } else if (is(5, 2)) {
      run_row<5, 2>(row, to);
    } else if (is(7, 1)) {
      run_row<7, 1>(row, to);
    } else {
      run_row<any, any>(row, to);
    }
  }

 private:
  using Float = typename Simd::Float;

  static constexpr int any = 0;
  static constexpr int tile = depthwise_tile;
  static constexpr std::int64_t width = Simd::width;

  template <int KernelWidth, int Stride>
  [[gnu::noinline]] static void run_row(const DepthwiseRow& arguments,
                                        const Destination& destination) {
    const DepthwiseRow row = arguments;
    const Destination to = destination;
    const std::int64_t reach = (tile - 1) * row.stride + (row.kernel_width - 1) * row.dilation + 1;
    for (std::int64_t x = 0; x < row.output_width; x += tile) {
      const std::int64_t left = x * row.stride - row.pad_left;
      std::int64_t channel = 0;
      if (left >= 0 && left + reach <= row.input_width) {
        for (; channel + width <= row.channels; channel += width) {
          run_tile<KernelWidth, Stride>(
              row, to, x, channel, width, [&](const float* line, std::int64_t i) {
                return Simd::load(line + ((left + i) * row.pixel_stride + channel));
              });
        }
      }
      const auto load_padded = [&](const float* line, std::int64_t i, std::int64_t count) {
        const bool real =
            static_cast<std::uint64_t>(left + i) < static_cast<std::uint64_t>(row.input_width);
        return real ? Simd::load_up_to(line + ((left + i) * row.pixel_stride + channel), count)
                    : Float{};
      };
      for (; channel + width <= row.channels; channel += width) {
        run_tile<KernelWidth, Stride>(
            row, to, x, channel, width,
            [&](const float* line, std::int64_t i) { return load_padded(line, i, width); });
      }
      if (const std::int64_t rest = row.channels - channel; rest != 0) {
        run_tile<any, any>(row, to, x, channel, rest, [&](const float* line, std::int64_t i) {
          return load_padded(line, i, rest);
        });
      }
      run_stages(to, row.first_row + x, smaller(tile, row.output_width - x), 0, row.channels);
    }
  }

  /// `load(line, i)` is the tile's input pixel i of that line.
  template <int KernelWidth, int Stride, class Load>
  TACHY_INLINE static void run_tile(const DepthwiseRow& row, const Destination& to, std::int64_t x,
                                    std::int64_t channel, std::int64_t count, Load load) {
    Float sums[tile][1];
    const Float bias = load_bias<Simd>(to, channel, count);
    TACHY_UNROLL for (int out = 0; out < tile; ++out) sums[out][0] = bias;

    const float* weights = row.weights + channel * row.kernel_height * row.kernel_width;
    for (std::int64_t y = 0; y < row.kernel_height; ++y, weights += row.kernel_width * width) {
      const float* line = row.rows[y];
      if (line == nullptr) continue;
      if constexpr (KernelWidth == any) {
        for (std::int64_t tap = 0; tap < row.kernel_width; ++tap) {
          const Float weight = Simd::load(weights + tap * width);
          TACHY_UNROLL for (int out = 0; out < tile; ++out) {
            const Float value = load(line, out * row.stride + tap * row.dilation);
            sums[out][0] = Simd::multiply_accumulate(value, weight, sums[out][0]);
          }
        }
      } else {
        Float taps[KernelWidth];
        TACHY_UNROLL for (int tap = 0; tap < KernelWidth; ++tap) {
          taps[tap] = Simd::load(weights + tap * width);
        }
        TACHY_UNROLL for (int i = 0; i < (tile - 1) * Stride + KernelWidth; ++i) {
          const Float value = load(line, i);
          TACHY_UNROLL for (int out = 0; out < tile; ++out) {
            const int tap = i - out * Stride;
            if (tap >= 0 && tap < KernelWidth) {
              sums[out][0] = Simd::multiply_accumulate(value, taps[tap], sums[out][0]);
            }
          }
        }
      }
    }

    if (x + tile <= row.output_width && count == width) {
      store_tile<Simd>(to, row.first_row + x, channel, sums);
      return;
    }
    TACHY_UNROLL for (int out = 0; out < tile; ++out) {
      if (x + out < row.output_width) {
        store_sums<Simd>(to, row.first_row + x + out, channel, count, sums[out][0]);
      }
    }
  }
};

}  // namespace tachy::cpu
