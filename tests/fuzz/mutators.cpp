#include "fuzz/mutators.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace tachy::fuzz {
namespace {

using Encoding = WireField::Encoding;
using Random = std::minstd_rand;

bool one_in(unsigned count, Random& random) { return random() % count == 0; }

template <class Items>
auto any_of(Items& items, Random& random) {
  return items.begin() + static_cast<std::ptrdiff_t>(random() % items.size());
}

/// A neighbour of `value`, a small number, or one at the edge of a type.
std::uint64_t other_integer(std::uint64_t value, Random& random) {
  if (one_in(3, random)) return value + random() % 5 - 2;
  if (one_in(2, random)) return random() % 24 - 6;
  constexpr std::array powers{8U, 15U, 16U, 20U, 30U, 31U, 32U, 40U, 62U, 63U, 63U};
  const std::uint64_t edge = (std::uint64_t{1} << *any_of(powers, random)) - random() % 2;
  return one_in(3, random) ? -edge : edge;
}

std::uint32_t other_float_bits(Random& random) {
  using Limits = std::numeric_limits<float>;
  constexpr std::array values{0.0F,
                              1e-40F,
                              1e-20F,
                              0.5F,
                              1.0F,
                              3.0F,
                              3e9F,
                              1e19F,
                              1e30F,
                              Limits::max(),
                              Limits::infinity(),
                              Limits::quiet_NaN()};
  const float value = *any_of(values, random);
  return std::bit_cast<std::uint32_t>(one_in(3, random) ? -value : value);
}

template <class Word>
void overwrite_word(std::string& bytes, Word word, Random& random) {
  std::memcpy(&bytes[random() % (bytes.size() / sizeof word) * sizeof word], &word, sizeof word);
}

/// The bytes may be a name, packed varints, or an array of any type.
void mutate_leaf(std::string& bytes, Random& random) {
  if (bytes.empty() || one_in(3, random)) {
    mutate_bytes(bytes);
  } else if (bytes.size() % 8 == 0 && !one_in(3, random)) {
    overwrite_word(bytes, other_integer(1, random), random);
  } else if (bytes.size() % 4 == 0 && !one_in(3, random)) {
    overwrite_word(bytes, other_float_bits(random), random);
  } else {
    std::string varint;
    protozero::add_varint_to_buffer(&varint, other_integer(1, random));
    bytes.replace(random() % bytes.size(), random() % 2, varint);
  }
}

/// The larger ones more often, since one field, such as a model's graph, may hold nearly all.
WireField& choose_field(std::vector<WireField>& fields, Random& random) {
  const auto weight = [](const WireField& field) { return 2 + std::sqrt(field.bytes.size()); };
  std::vector<double> weights(fields.size());
  std::ranges::transform(fields, weights.begin(), weight);
  return fields[std::discrete_distribution<std::size_t>(weights.begin(), weights.end())(random)];
}

void mutate_field(WireField& field, Random& random) {
  switch (field.encoding) {
    case Encoding::delimited:
      mutate_message(field.bytes, random);
      break;
    case Encoding::fixed32:
      field.value = other_float_bits(random);
      break;
    default:
      field.value = other_integer(field.value, random);
  }
}

/// Follows random fields inward, and changes the number or array that it comes to. False if it came
/// to a name instead.
bool mutate_some_number(std::string& bytes, Random& random) {
  if (std::ranges::all_of(bytes, [](char byte) { return byte >= ' ' && byte <= '~'; }))
    return false;
  std::optional<std::vector<WireField>> fields = parse_fields(bytes);
  if (!fields) {
    mutate_leaf(bytes, random);
    return true;
  }
  WireField& field = choose_field(*fields, random);
  if (field.encoding != Encoding::delimited) {
    mutate_field(field, random);
  } else if (!mutate_some_number(field.bytes, random)) {
    return false;
  }
  bytes = join_fields(*fields);
  return true;
}

/// Drops an item, repeats it, or puts another in its place.
template <class Item>
void rearrange(std::vector<Item>& items, Random& random) {
  const auto place = any_of(items, random);
  const Item other = *any_of(items, random);
  if (one_in(3, random)) {
    items.erase(place);
  } else if (one_in(2, random)) {
    items.insert(place, other);
  } else {
    *place = other;
  }
}

void mutate_lines(std::string& text, Random& random) {
  std::vector<std::string> lines;
  for (std::size_t start = 0; start < text.size(); start += lines.back().size()) {
    const std::size_t end = std::min(text.find('\n', start), text.size() - 1);
    lines.push_back(text.substr(start, end + 1 - start));
  }
  rearrange(lines, random);
  text.clear();
  for (const std::string& line : lines) text += line;
}

}  // namespace

std::optional<std::vector<WireField>> parse_fields(std::string_view message) try {
  std::vector<WireField> fields;
  for (protozero::pbf_reader reader(message.data(), message.size()); reader.next();) {
    WireField field{reader.tag(), static_cast<Encoding>(reader.wire_type())};
    if (field.encoding == Encoding::varint) field.value = reader.get_uint64();
    if (field.encoding == Encoding::fixed64) field.value = reader.get_fixed64();
    if (field.encoding == Encoding::fixed32) field.value = reader.get_fixed32();
    if (field.encoding == Encoding::delimited) field.bytes = reader.get_bytes();
    fields.push_back(std::move(field));
  }
  return fields;
} catch (const protozero::exception&) {
  return std::nullopt;
}

std::string join_fields(const std::vector<WireField>& fields) {
  std::string message;
  protozero::pbf_writer writer(message);
  for (const auto& [number, encoding, value, bytes] : fields) {
    if (encoding == Encoding::varint) writer.add_uint64(number, value);
    if (encoding == Encoding::fixed64) writer.add_fixed64(number, value);
    if (encoding == Encoding::fixed32)
      writer.add_fixed32(number, static_cast<std::uint32_t>(value));
    if (encoding == Encoding::delimited) writer.add_bytes(number, bytes);
  }
  return message;
}

void mutate_bytes(std::string& bytes) {
  constexpr std::size_t room = 64;
  const std::size_t size = bytes.size();
  bytes.resize(size + room);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
}

void mutate_message(std::string& message, Random& random) {
  std::optional<std::vector<WireField>> fields = parse_fields(message);
  if (!fields || fields->empty() || one_in(24, random)) {
    mutate_leaf(message, random);
    return;
  }
  if (one_in(8, random)) {
    rearrange(*fields, random);
  } else if (one_in(24, random)) {
    any_of(*fields, random)->number = static_cast<std::uint32_t>(1 + random() % 25);
  } else {
    mutate_field(choose_field(*fields, random), random);
  }
  message = join_fields(*fields);
}

void mutate_number(std::string& message, Random& random) {
  constexpr int tries = 20;
  for (int count = 0; count < tries; ++count) {
    if (mutate_some_number(message, random)) return;
  }
}

void mutate_text(std::string& text, Random& random) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::array<std::string_view, 8> odd_numbers{"0",    "1e308", "1e-320", "nan",
                                                        "-inf", "0.5",   "1e38",   ""};
  const std::size_t start = text.find_first_of(digits, random() % (text.size() + 1));
  if (start == std::string::npos || one_in(2, random)) {
    mutate_bytes(text);
  } else if (one_in(3, random)) {
    mutate_lines(text, random);
  } else {
    const auto integer = static_cast<std::int64_t>(other_integer(1, random));
    text.replace(
        start, text.find_first_not_of(digits, start) - start,
        one_in(4, random) ? std::string(*any_of(odd_numbers, random)) : std::to_string(integer));
  }
}

}  // namespace tachy::fuzz
