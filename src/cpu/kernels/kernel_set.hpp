// Instantiates every kernel for one instruction set.
#pragma once

#include "cpu/kernels/coded_pool.hpp"
#include "cpu/kernels/convert.hpp"
#include "cpu/kernels/copy.hpp"
#include "cpu/kernels/depthwise.hpp"
#include "cpu/kernels/dot_kernels.hpp"
#include "cpu/kernels/finish.hpp"
#include "cpu/kernels/integer_winograd.hpp"
#include "cpu/kernels/interface.hpp"
#include "cpu/kernels/lane_product.hpp"
#include "cpu/kernels/normalize.hpp"
#include "cpu/kernels/peak.hpp"
#include "cpu/kernels/pixels.hpp"
#include "cpu/kernels/product.hpp"
#include "cpu/kernels/stages.hpp"
#include "cpu/kernels/winograd.hpp"

namespace tachy::cpu {

template <class Simd, class Tiles = typename Simd::Tiles>
struct KernelsOf;

template <class Simd, class... Tiles>
struct KernelsOf<Simd, TileList<Tiles...>> {
  template <DataType Code>
  static constexpr WinogradKernels winograd_from[]{Winograd<Simd, 2>::template kernels<Code>,
                                                   Winograd<Simd, 4>::template kernels<Code>};
  static constexpr IntegerWinogradKernels integer_winograd[]{IntegerWinograd<Simd, 2>::kernels,
                                                             IntegerWinograd<Simd, 4>::kernels};
  static constexpr ProductKernel products[]{{Tiles::rows, Tiles::vectors* Simd::width,
                                             Product<Simd, Tiles>::run,
                                             PeakProduct<FloatDot<Simd>, Tiles>::run}...};

  static constexpr CodedKernels coded{
      .convert = Convert<Simd>::run,
      .finish = Finish<Simd>::run,
      .exact_stage = Stages<Fused<Simd>>::find,
      .find_ranges = Convert<Simd>::find_ranges,
      .round_rows = Convert<Simd>::round_rows,
      .interleave = Convert<Simd>::interleave,
      .pool = CodedPixels<Simd>::pool,
      .pool_bytes = CodedPixels<Simd>::pool_bytes,
      .integer_winograd = integer_winograd,
      .half_winograd = winograd_from<DataType::float16>,
      .half_depthwise = Depthwise<Simd, DataType::float16>::run,
      .plain_half_depthwise = Depthwise<Simd, DataType::float16, CodedDestination>::run,
  };

  template <int Size = 1>
  static decltype(ProductKernel::run) lane_product(std::int64_t size) {
    if constexpr (Size < Simd::width) {
      return size == Size ? LaneProduct<Simd, Size>::run : lane_product<2 * Size>(size);
    } else {
      return nullptr;
    }
  }

  static constexpr KernelSet set{
      .name = Simd::name,
      .width = Simd::width,
      .macs_per_cycle = Simd::macs_per_cycle,
      .products = products,
      .product_count = sizeof...(Tiles),
      .winograd = winograd_from<DataType::float32>,
      .winograd_count = sizeof integer_winograd / sizeof integer_winograd[0],
      .depthwise = Depthwise<Simd, DataType::float32>::run,
      .lane_product = lane_product<>,
      .stage = Stages<Simd>::find,
      .pool_maximum = Pixels<Simd>::pool_maximum,
      .pool_sum = Pixels<Simd>::pool_sum,
      .pool_squares = Pixels<Simd>::pool_squares,
      .fold_pixels = Pixels<Simd>::fold,
      .blend = Pixels<Simd>::blend,
      .resample = Pixels<Simd>::resample,
      .softmax = Normalize<Simd>::template softmax<false>,
      .guarded_softmax = Normalize<Simd>::template softmax<true>,
      .log_softmax = Normalize<Simd>::log_softmax,
      .layer_norm = Normalize<Simd>::template layer_norm<true>,
      .rms_norm = Normalize<Simd>::template layer_norm<false>,
      .fold_rows = Normalize<Simd>::fold_rows,
      .find_extreme = Normalize<Simd>::find_extreme,
      .copy_rows = Copy<Simd>::rows,
      .transpose = Copy<Simd>::transpose,
      .stream = stream<Simd>,
      .coded = &coded,
      .dots = &DotsOf<Simd>::kernels,
  };
};

}  // namespace tachy::cpu
