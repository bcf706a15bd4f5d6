#include "cpu/peak_loops.hpp"

#include <algorithm>
#include <array>
#include <span>

#include "cpu/kernels/coded_interface.hpp"
#include "cpu/lowering/codes.hpp"

namespace tachy::cpu {
namespace {

/// Bits that vary, since a core that multiplies zeros draws less power and may clock higher. They
/// are small normal numbers of either sign, as halves and as floats.
alignas(64) constexpr auto peak_operands = [] {
  std::array<std::uint16_t, peak_operand_bytes / 2> words{};
  std::uint32_t state = 1;
  for (std::uint16_t& word : words) {
    state = state * 1'664'525 + 1'013'904'223;
    word = static_cast<std::uint16_t>(0x3000U | (state >> 16U & 0x87FFU));
  }
  return words;
}();

StepTypes types_of(const CodedProductKernel& tile) {
  using enum DataType;
  const Arithmetic arithmetic = tile.arithmetic;
  if (arithmetic == Arithmetic::halves) return {float16, float16, float16};
  if (arithmetic == Arithmetic::widened_halves) return {float16, float32, float32};
  return {weight_type(arithmetic), weight_type(arithmetic), int32, unit_of(tile)};
}

}  // namespace

std::vector<PeakLoop> peak_loops_of(const KernelSet& kernels) {
  using enum DataType;
  std::vector<PeakLoop> loops;
  const auto add = [&](const StepTypes& types, PeakKernel kernel) {
    loops.push_back({types, kernels.width, [kernel](std::int64_t rounds) {
                       return kernel(std::as_bytes(std::span(peak_operands)).data(), rounds);
                     }});
  };
  for (const ProductKernel& tile : std::span(kernels.products, kernels.product_count)) {
    add({float32, float32, float32}, tile.peak);
  }
  const std::span coded(kernels.dots->products, kernels.dots->product_count);
  const bool has_bytes = std::ranges::any_of(
      coded, [](const CodedProductKernel& tile) { return weight_type(tile.arithmetic) == int8; });
  for (const CodedProductKernel& tile : coded) {
    add(types_of(tile), tile.peak);
    if (!has_bytes && tile.arithmetic == Arithmetic::shorts) add({int8, int16, int32}, tile.peak);
  }
  return loops;
}

}  // namespace tachy::cpu
