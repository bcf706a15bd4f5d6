// Instantiates every kernel for one instruction set.
#pragma once

#include "cpu/kernels/copy.hpp"
#include "cpu/kernels/depthwise.hpp"
#include "cpu/kernels/interface.hpp"
#include "cpu/kernels/normalize.hpp"
#include "cpu/kernels/pixels.hpp"
#include "cpu/kernels/product.hpp"
#include "cpu/kernels/stages.hpp"
#include "cpu/kernels/winograd.hpp"

namespace tachy::cpu {

template <class Simd, class Tiles = typename Simd::Tiles>
struct KernelsOf;

template <class Simd, class... Tiles>
struct KernelsOf<Simd, TileList<Tiles...>> {
  template <int M>
  static constexpr WinogradKernels winograd_of{M, Winograd<Simd, M>::transform_weights,
                                               Winograd<Simd, M>::transform_input,
                                               Winograd<Simd, M>::transform_output};

  static constexpr ProductKernel products[]{
      {Tiles::rows, Tiles::vectors* Simd::width, Product<Simd, Tiles>::run}...};
  static constexpr WinogradKernels winograd[]{winograd_of<2>, winograd_of<4>};

  static constexpr KernelSet set{
      .name = Simd::name,
      .width = Simd::width,
      .macs_per_cycle = Simd::macs_per_cycle,
      .products = products,
      .product_count = sizeof...(Tiles),
      .winograd = winograd,
      .winograd_count = sizeof winograd / sizeof winograd[0],
      .depthwise = Depthwise<Simd>::run,
      .stage = Stages<Simd>::find,
      .pool_maximum = Pixels<Simd>::pool_maximum,
      .pool_sum = Pixels<Simd>::pool_sum,
      .pool_squares = Pixels<Simd>::pool_squares,
      .blend = Pixels<Simd>::blend,
      .softmax = Normalize<Simd>::template softmax<false>,
      .guarded_softmax = Normalize<Simd>::template softmax<true>,
      .layer_norm = Normalize<Simd>::template layer_norm<true>,
      .rms_norm = Normalize<Simd>::template layer_norm<false>,
      .fold_rows = Normalize<Simd>::fold_rows,
      .copy_rows = Copy<Simd>::rows,
      .transpose = Copy<Simd>::transpose,
  };
};

}  // namespace tachy::cpu
