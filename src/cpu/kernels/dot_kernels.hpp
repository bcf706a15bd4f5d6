// Instantiates the kernels that depend on an instruction set's dot products.
#pragma once

#include "cpu/kernels/coded_product.hpp"
#include "cpu/kernels/depthwise.hpp"

namespace tachy::cpu {

template <class Simd, class Tiles = typename Simd::DotTiles>
struct DotsOf;

template <class Simd, class... Tiles>
struct DotsOf<Simd, TileList<Tiles...>> {
  static constexpr CodedProductKernel products[]{CodedTiles<Simd, Tiles>::kernel...};

  static constexpr DotKernels kernels{
      .name = Simd::name,
      .products = products,
      .product_count = sizeof...(Tiles),
      .byte_depthwise = Depthwise<Simd, DataType::uint8>::run,
      .plain_byte_depthwise = Depthwise<Simd, DataType::uint8, CodedDestination>::run,
      .short_depthwise = Depthwise<Simd, DataType::int16>::run};
};

}  // namespace tachy::cpu
