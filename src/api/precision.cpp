#include "api/precision.hpp"

#include <algorithm>
#include <array>

#include "base/error.hpp"

namespace tachy {
namespace {

// In the order of Precision.
constexpr std::array<std::string_view, 4> precision_names{"fp32", "fp16", "int16", "int8"};

}  // namespace

Precision precision_named(std::string_view name) {
  const auto* const found = std::ranges::find(precision_names, name);
  if (found == precision_names.end()) {
    fail_invalid("unknown precision '{}'; expected fp32, fp16, int16 or int8", name);
  }
  return static_cast<Precision>(found - precision_names.begin());
}

std::string_view name_of(Precision precision) {
  return precision_names.at(static_cast<std::size_t>(precision));
}

}  // namespace tachy
