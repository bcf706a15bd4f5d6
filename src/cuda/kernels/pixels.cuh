// Layers that keep channels apart: a thread computes four channels of one pixel.
#pragma once

#include "cuda/kernels/epilogue.cuh"
#include "cuda/kernels/launches.hpp"
#include "cuda/kernels/windows.cuh"

namespace tachy::cuda {

__global__ void depthwise_kernel(const __grid_constant__ DepthwiseLaunch conv) {
  const OwnQuad own(conv.channels);
  if (own.row >= conv.epilogue.rows.count) return;
  const Pixel corner = window_corner(conv.windows, own.row);
  const int weight_stride = (conv.channels + quad_size - 1) / quad_size * quad_size;
  unsigned sums[quad_size] = {};
  for (int tap = 0; tap < conv.windows.taps; ++tap) {
    int offset = own.column * conv.input.stride;
    Quad x = Tap(conv.windows, tap).locate(conv.windows, corner, offset)
                 ? load_steps(conv.input, offset, own.count)
                 : 0;
    if (!conv.is_integer) x = x * conv.input.grid.scale;
    const Quad weights = load_steps(conv.weights, tap * weight_stride + own.column, quad_size);
    TACHY_UNROLL for (int lane = 0; lane < quad_size; ++lane) {
      const float a = x.lanes[lane];
      const float b = weights.lanes[lane];
      sums[lane] =
          conv.is_integer
              ? static_cast<unsigned>(multiply_accumulate(static_cast<int>(a), static_cast<int>(b),
                                                          static_cast<int>(sums[lane])))
              : __float_as_uint(multiply_accumulate(a, b, __uint_as_float(sums[lane])));
    }
  }
  const Cell cell = own.in(conv.epilogue.rows);
  finish(conv.epilogue, cell,
         scale_sums(conv.scaling, own.row, cell, {sums[0], sums[1], sums[2], sums[3]},
                    conv.is_integer));
}

/// It adds in the CPU's order: a line in runs that are exact for integer codes.
__global__ void pool_kernel(const __grid_constant__ PoolLaunch pool) {
  constexpr int longest_run = 256;
  const OwnQuad own(pool.channels);
  if (own.row >= pool.pixels.count) return;
  const Pixel pixel = output_pixel(pool.windows, own.row);
  const PoolTaps z = pool.spans[0][pixel.at[0]];
  const PoolTaps y = pool.spans[1][pixel.at[1]];
  const PoolTaps x = pool.spans[2][pixel.at[2]];
  const auto along = [&](int axis, const PoolTaps& span, int tap) {
    return (span.first + tap * pool.windows.axes[axis].dilation) *
           pool.windows.axes[axis].memory_stride;
  };
  const auto combine = [&](const Quad& total, const Quad& next) {
    if (!pool.is_maximum) return total + next;
    return pool.keeps_nans ? Quad::map(Larger(), total, next)
                           : if_greater(next, total, next, total);
  };

  const Quad nothing = pool.is_maximum ? -infinity() : 0;
  Quad total = nothing;
  for (int line = 0; line < z.real * y.real; ++line) {
    const int start = pixel.image * pool.windows.image_stride + own.column * pool.input.stride +
                      along(0, z, line / y.real) + along(1, y, line % y.real);
    for (int first = 0; first < x.real; first += longest_run) {
      Quad run = nothing;
      for (int tap = first; tap < smaller(first + longest_run, x.real); ++tap) {
        run = combine(run, load_steps(pool.input, start + along(2, x, tap), own.count));
      }
      total = combine(total, run);
    }
  }
  const float share =
      pool.is_maximum ? 1 : 1 / static_cast<float>(z.counted * y.counted * x.counted);
  own.in(pool.pixels).store(pool.result, total * (pool.input.grid.scale * share));
}

__global__ void resize_kernel(const __grid_constant__ ResizeLaunch resize) {
  const OwnQuad own(resize.channels);
  if (own.row >= resize.pixels.count) return;
  const Pixel pixel = output_pixel(resize.windows, own.row);
  Quad total = 0;
  for (int index = 0; index < resize.windows.taps; ++index) {
    int offset = pixel.image * resize.windows.image_stride + own.column * resize.input.stride;
    float weight = 1;
    int rest = index;
    TACHY_UNROLL for (int axis = 2; axis >= 0; --axis) {
      const Slide& slide = resize.windows.axes[axis];
      const ResizeTap tap =
          resize.taps[axis][pixel.at[axis] * slide.taps.value + divide(rest, slide.taps)];
      offset += tap.source * slide.memory_stride;
      weight *= tap.weight;
    }
    // Not even an infinity counts where its weight is zero.
    if (weight != 0) total = fma(load_quad(resize.input, offset, own.count), weight, total);
  }
  own.in(resize.pixels).store(resize.result, total);
}

}  // namespace tachy::cuda
