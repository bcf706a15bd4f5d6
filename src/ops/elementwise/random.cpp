// Random numbers that are a function of the seed and of an element's place, so that every run on
// every host gives the same ones.
#include <bit>
#include <cmath>
#include <numbers>
#include <vector>

#include "base/exact_math.hpp"
#include "ops/catalog.hpp"
#include "ops/elements.hpp"
#include "ops/operands.hpp"

namespace tachy::ops {
namespace {

/// Output `index` of SplitMix64, strictly between 0 and 1 even as a float32.
double uniform_at(float seed, std::uint64_t index) {
  const auto mix = [](std::uint64_t bits) {
    bits = (bits ^ bits >> 30U) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27U) * 0x94D049BB133111EB;
    return bits ^ bits >> 31U;
  };
  const std::uint64_t bits =
      mix(mix(std::bit_cast<std::uint32_t>(seed)) + (index + 1) * 0x9E3779B97F4A7C15);
  return (static_cast<double>(bits >> 41U) + 0.5) * 0x1p-23;
}

struct RandomUniformLike final : Builtin<RandomUniformLike> {
  static constexpr std::string_view op_name = "RandomUniformLike";
  static constexpr Arity op_arity{1, 1};
  static constexpr std::int64_t op_cost = 1;

  float low = 0;
  float high = 1;
  float seed = 0;

  void declare(Fields& fields) {
    fields("high", high);
    fields("low", low);
    fields("seed", seed);
  }

  [[nodiscard]] Inferred infer(Operands inputs) const override { return same_floats(inputs); }

  void evaluate(Inputs /*inputs*/, Outputs outputs) const override {
    std::vector<double> values(outputs[0].size());
    for (std::size_t index = 0; index < values.size(); ++index)
      values[index] = low + (double{high} - low) * uniform_at(seed, index);
    store<double>(values, outputs[0]);
  }
};

struct RandomNormalLike final : Builtin<RandomNormalLike> {
  static constexpr std::string_view op_name = "RandomNormalLike";
  static constexpr Arity op_arity{1, 1};
  static constexpr std::int64_t op_cost = 1;

  float mean = 0;
  float scale = 1;
  float seed = 0;

  void declare(Fields& fields) {
    fields("mean", mean);
    fields("scale", scale);
    fields("seed", seed);
  }

  [[nodiscard]] Inferred infer(Operands inputs) const override { return same_floats(inputs); }

  /// By Box and Muller's transform, two at a time.
  void evaluate(Inputs /*inputs*/, Outputs outputs) const override {
    std::vector<double> values(outputs[0].size() + 1);
    for (std::size_t index = 0; index + 1 < values.size(); index += 2) {
      const double radius = scale * std::sqrt(-2 * exact::log(uniform_at(seed, index)));
      const double angle = 2 * std::numbers::pi * uniform_at(seed, index + 1);
      values[index] = mean + radius * exact::cos(angle);
      values[index + 1] = mean + radius * exact::sin(angle);
    }
    values.pop_back();
    store<double>(values, outputs[0]);
  }
};

}  // namespace

void add_random_generators(Catalog& catalog) {
  catalog.add(RandomNormalLike());
  catalog.add(RandomUniformLike());
}

}  // namespace tachy::ops
