// Casts to and from float32, as at the ports of a model that takes bytes or 16-bit floats. They
// give the reference's bits, without a branch and without a denormal float32 on the way.

#include <bit>
#include <cmath>

#include "cpu/lowering/lines.hpp"
#include "cpu/tactics/tactics.hpp"

namespace tachy::cpu {
namespace {

constexpr std::uint32_t float_infinity = 0x7F80'0000;
constexpr std::uint32_t float_nan = 0x7FC0'0000;
/// The difference of the exponent biases of float32 and float16, in a float32's exponent.
constexpr std::uint32_t half_rebias = (127U - 15U) << 23U;

/// Written with masks, since a compiler does not vectorise a choice between float results.
std::uint32_t choose_bits(bool condition, std::uint32_t yes, std::uint32_t no) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return (yes & mask) | (no & ~mask);
}

/// Drops `bits` low bits, to nearest with ties to even.
std::uint32_t round_off(std::uint32_t value, std::uint32_t bits) {
  return (value + (1U << (bits - 1)) - 1 + (value >> bits & 1U)) >> bits;
}

float from_float16(std::uint16_t half) {
  const std::uint32_t size = half & 0x7FFFU;
  const float subnormal = static_cast<float>(static_cast<std::int32_t>(size)) * 0x1p-24F;
  std::uint32_t bits = choose_bits(size < 0x400, std::bit_cast<std::uint32_t>(subnormal),
                                   (size << 13U) + half_rebias);
  bits = choose_bits(size == 0x7C00, float_infinity, bits) | (half & 0x8000U) << 16U;
  return std::bit_cast<float>(choose_bits(size > 0x7C00, float_nan, bits));
}

std::uint16_t to_float16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  const std::uint32_t size = bits & 0x7FFF'FFFFU;
  // The last place of a half is that of a subnormal float16, so the addition rounds as wanted.
  const std::uint32_t subnormal =
      std::bit_cast<std::uint32_t>(std::fabs(value) + 0.5F) - std::bit_cast<std::uint32_t>(0.5F);
  std::uint32_t half = choose_bits(size < std::bit_cast<std::uint32_t>(0x1p-14F), subnormal,
                                   round_off(size - half_rebias, 13));
  half = choose_bits(size >= std::bit_cast<std::uint32_t>(0x1p16F), 0x7C00, half);
  return static_cast<std::uint16_t>(
      choose_bits(size > float_infinity, 0x7E00, half | (bits >> 16U & 0x8000U)));
}

float from_bfloat16(std::uint16_t half) {
  const std::uint32_t bits = static_cast<std::uint32_t>(half) << 16U;
  return std::bit_cast<float>(choose_bits((bits & 0x7FFF'FFFFU) > float_infinity, float_nan, bits));
}

std::uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value);
  return static_cast<std::uint16_t>(
      choose_bits((bits & 0x7FFF'FFFFU) > float_infinity, float_nan >> 16U, round_off(bits, 16)));
}

/// From 2^31 on a float's low byte is zero, until it saturates at 64 bits.
std::uint8_t to_byte(float value) {
  const auto small = std::bit_cast<float>(
      choose_bits(std::fabs(value) < 0x1p31F, std::bit_cast<std::uint32_t>(value), 0));
  return static_cast<std::uint8_t>(choose_bits(
      value >= 0x1p63F, 0xFF, static_cast<std::uint32_t>(static_cast<std::int32_t>(small))));
}

float from_bool(std::uint8_t byte) { return static_cast<float>(byte != 0 ? 1 : 0); }

template <class Integer>
float from_integer(Integer value) {
  return static_cast<float>(value);
}

template <class From, class To, To (*Convert)(From)>
void cast_line(const LineInputs& inputs, std::byte* output, std::int64_t count) {
  const LineInput<From, 1, 0> source(inputs);
  auto* target = reinterpret_cast<To*>(output);
  for (std::int64_t at = 0; at < count; ++at) target[at] = Convert(source[at]);
}

LineFunction line_caster(DataType from, DataType to) {
  using enum DataType;
  if (to == float32) {
    if (from == float16) return cast_line<std::uint16_t, float, from_float16>;
    if (from == bfloat16) return cast_line<std::uint16_t, float, from_bfloat16>;
    if (from == boolean) return cast_line<std::uint8_t, float, from_bool>;
    if (from == uint8) return cast_line<std::uint8_t, float, from_integer>;
    if (from == int8) return cast_line<std::int8_t, float, from_integer>;
    if (from == int16) return cast_line<std::int16_t, float, from_integer>;
    if (from == int32) return cast_line<std::int32_t, float, from_integer>;
    if (from == int64) return cast_line<std::int64_t, float, from_integer>;
  } else if (from == float32) {
    if (to == float16) return cast_line<float, std::uint16_t, to_float16>;
    if (to == bfloat16) return cast_line<float, std::uint16_t, to_bfloat16>;
    if (to == uint8 || to == int8) return cast_line<float, std::uint8_t, to_byte>;
  }
  return nullptr;
}

}  // namespace

Offer propose_cast(const Site& site, const KernelSet& kernels) {
  const Node& node = site.layer().main();
  if (node.op->name() != "Cast") return std::nullopt;
  const LineFunction caster =
      line_caster(site.graph.type(node.inputs[0]).type, site.graph.type(node.outputs[0]).type);
  if (caster == nullptr) return std::nullopt;
  return propose_lines(site, kernels, node.inputs[0],
                       [=](std::size_t /*steps*/) { return caster; });
}

}  // namespace tachy::cpu
