// Small codes in a stream of bits along one axis, the least significant first. A group of codes is
// one number in their radix.
#include <algorithm>
#include <bit>
#include <optional>
#include <vector>

#include "base/error.hpp"
#include "ops/axis_range.hpp"
#include "ops/catalog.hpp"
#include "ops/elements.hpp"
#include "ops/operands.hpp"

namespace tachy::ops {
namespace {

struct CodeGroups {
  std::int64_t axis = -1;
  std::optional<std::int64_t> bits;
  std::optional<std::int64_t> given_radix;
  std::optional<std::int64_t> given_size;

  void declare(Fields& fields) {
    fields("axis", axis);
    fields("bits", bits);
    fields("group_size", given_size);
    fields("radix", given_radix);
  }

  void validate() const {
    if (bits ? given_radix || given_size || *bits < 1 || *bits > 8
             : !given_radix || radix() < 2 || radix() > 256 || given_size.value_or(0) < 1) {
      fail_invalid("expected 1 to 8 'bits', or else a 'radix' of 2 to 256 and a 'group_size'");
    }
    (void)width();
  }

  [[nodiscard]] std::int64_t radix() const { return bits ? 1 << *bits : given_radix.value_or(2); }
  [[nodiscard]] std::int64_t size() const { return given_size.value_or(1); }

  /// The bits of a group.
  [[nodiscard]] std::int64_t width() const {
    std::int64_t count = 1;
    for (std::int64_t digit = 0; digit < size(); ++digit) count = checked_multiply(count, radix());
    return static_cast<std::int64_t>(std::bit_width(static_cast<std::uint64_t>(count - 1)));
  }

  [[nodiscard]] std::int64_t words_for(std::int64_t codes, DataType word) const {
    return divide_up(checked_multiply(divide_up(codes, size()), width()), bits_of_word(word));
  }

  static std::int64_t bits_of_word(DataType word) {
    if (word != DataType::uint8 && word != DataType::uint32) {
      fail_invalid("expected words of uint8 or uint32, found {}", name_of(word));
    }
    return word == DataType::uint8 ? 8 : 32;
  }
};

/// Calls `convert(from, to)` for each lane along the axis. `to` starts as zeros.
template <class Convert>
void convert_lanes(const Tensor& input, Tensor& output, std::int64_t axis, const Convert& convert) {
  const AxisRange before = AxisRange::of(input.shape(), axis);
  const AxisRange after = AxisRange::of(output.shape(), axis);
  std::vector<std::uint64_t> from(static_cast<std::size_t>(before.size));
  std::vector<std::uint64_t> to;
  std::vector<std::uint64_t> all(output.size());
  for (std::int64_t lane = 0; lane < after.lanes(); ++lane) {
    load<std::uint64_t>(input, before.lane_start(lane), before.inner, from);
    to.assign(static_cast<std::size_t>(after.size), 0);
    convert(from, to);
    for (std::int64_t index = 0; index < after.size; ++index)
      all[after.lane_start(lane) + index * after.inner] = to[index];
  }
  store<std::uint64_t>(all, output);
}

struct Pack final : Builtin<Pack> {
  static constexpr std::string_view op_name = "Pack";
  static constexpr Arity op_arity{1, 1};

  CodeGroups groups;
  DataType word = DataType::uint8;

  void declare(Fields& fields) {
    groups.declare(fields);
    fields("output_type", word);
  }
  void validate() const { groups.validate(); }

  [[nodiscard]] Inferred infer(Operands inputs) const override {
    expect_type(input_at(inputs, 0), DataType::uint8, "the codes");
    Shape shape = input_at(inputs, 0).shape;
    std::int64_t& size = shape[normalize_axis(groups.axis, shape.size())];
    size = groups.words_for(size, word);
    return one_output(word, shape);
  }

  void evaluate(Inputs inputs, Outputs outputs) const override {
    const std::int64_t width = groups.width();
    const std::int64_t word_bits = CodeGroups::bits_of_word(word);
    convert_lanes(inputs[0], outputs[0], groups.axis, [&](const auto& codes, auto& words) {
      for (std::int64_t first = 0, bit = 0; first < std::ssize(codes); first += groups.size()) {
        std::uint64_t number = 0;
        for (std::int64_t at = std::min(first + groups.size(), std::ssize(codes)); at-- > first;)
          number = number * groups.radix() + codes[at];
        for (const std::int64_t end = bit + width; bit < end; ++bit, number /= 2)
          words[bit / word_bits] |= number % 2 << bit % word_bits;
      }
    });
  }
};

/// Inputs: the words, and how many codes a lane holds.
struct Unpack final : Builtin<Unpack> {
  static constexpr std::string_view op_name = "Unpack";
  static constexpr Arity op_arity{2, 2};

  CodeGroups groups;

  void declare(Fields& fields) { groups.declare(fields); }
  void validate() const { groups.validate(); }

  [[nodiscard]] Inferred infer(Operands inputs) const override {
    const Operand& words = input_at(inputs, 0);
    const std::optional<std::int64_t> count = one_index(input_at(inputs, 1), "the count");
    if (!count) return std::nullopt;
    Shape shape = words.shape;
    std::int64_t& size = shape[normalize_axis(groups.axis, shape.size())];
    if (*count < 0 || groups.words_for(*count, words.type) != size) {
      fail_invalid("{} words do not hold just {} codes", size, *count);
    }
    size = *count;
    return one_output(DataType::uint8, shape);
  }

  void evaluate(Inputs inputs, Outputs outputs) const override {
    const std::int64_t width = groups.width();
    const std::int64_t word_bits = CodeGroups::bits_of_word(inputs[0].type());
    convert_lanes(inputs[0], outputs[0], groups.axis, [&](const auto& words, auto& codes) {
      for (std::int64_t first = 0, bit = 0; first < std::ssize(codes); first += groups.size()) {
        std::uint64_t number = 0;
        for (std::int64_t place = 0; place < width; ++place, ++bit)
          number |= (words[bit / word_bits] >> bit % word_bits & 1U) << place;
        const std::int64_t end = std::min(first + groups.size(), std::ssize(codes));
        for (std::int64_t at = first; at < end; ++at, number /= groups.radix())
          codes[at] = number % groups.radix();
      }
    });
  }
};

}  // namespace

void add_packing_operators(Catalog& catalog) {
  catalog.add(Pack());
  catalog.add(Unpack());
}

}  // namespace tachy::ops
