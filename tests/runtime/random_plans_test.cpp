// Whatever views, concatenations and kernels follow each other, the plan equals the reference.

#include <utility>

#include <gtest/gtest.h>

#include "runtime/checked_plan.hpp"

namespace tachy::test {
namespace {

/// Grows a graph of four-dimensional values, each from recent ones.
class RandomNetwork : public RandomGraph {
 public:
  using RandomGraph::RandomGraph;

  Trial grow() {
    values_ = {strided_data({between(1, 2), between(1, 12), between(1, 6), between(1, 6)}, 1)};
    for (std::int64_t count = between(2, 14); count > 0; --count) {
      const ValueId x = earlier();
      const ValueId next = one_in(2) ? arranged(x) : computed(x);
      if (element_count(shape_of(next)) <= 5000) values_.push_back(next);
    }
    std::vector outputs{values_.back()};
    while (one_in(2)) outputs.push_back(earlier());
    return trial(outputs);
  }

 private:
  ValueId earlier() {
    const std::int64_t last = std::ssize(values_) - 1;
    return values_[static_cast<std::size_t>(one_in(3) ? between(0, last) : last)];
  }

  ValueId arranged(ValueId x) {
    Shape shape = shape_of(x);
    const std::int64_t axis = one_in(2) ? 1 : between(0, 3);
    std::int64_t& size = shape[static_cast<std::size_t>(axis)];
    switch (between(0, 7)) {
      case 0:
        return add("Transpose", {x}, {{"perm", permutation(4)}});
      case 1: {
        const std::int64_t factor = size % 2 == 0 && one_in(2) ? 2 : size;
        size /= factor;
        shape[static_cast<std::size_t>(between(0, 3))] *= factor;
        return add("Reshape", {x, list(shape)});
      }
      case 2: {
        const std::int64_t step = pick({1, 1, 2, -1});
        return add("Slice", {x, list({between(0, size - 1)}), list({step * 9999}), list({axis}),
                             list({step})});
      }
      case 3: {
        const ValueId one = add("Gather", {x, list({between(-size, size - 1)})}, {{"axis", axis}});
        size = between(1, 3);
        return add("Expand", {one, list(shape)});
      }
      case 4:
        return size > 1 ? split_and_joined(x, axis, size) : x;
      default:
        return joined({x}, axis);
    }
  }

  ValueId split_and_joined(ValueId x, std::int64_t axis, std::int64_t size) {
    const std::int64_t cut = between(1, size - 1);
    auto parts = add_outputs("Split", {x, list({cut, size - cut})}, {{"axis", axis}}, 2);
    values_.insert(values_.end(), parts.begin(), parts.end());
    if (one_in(4)) std::swap(parts[0], parts[1]);
    if (one_in(4)) parts[1] = elementwise(parts[1]);
    return one_in(4) ? parts[0] : joined(parts, axis);
  }

  /// With any earlier values that fit, and some new ones.
  ValueId joined(std::vector<ValueId> parts, std::int64_t axis) {
    const auto across = [&](ValueId id) {
      Shape shape = shape_of(id);
      shape[static_cast<std::size_t>(axis)] = 1;
      return shape;
    };
    const ValueId first = parts.front();
    for (const ValueId other : values_) {
      if (across(other) != across(first) || one_in(2)) continue;
      parts.insert(one_in(2) ? parts.begin() : parts.end(), other);
    }
    if (one_in(2)) parts.push_back(elementwise(first));
    if (one_in(8)) parts.push_back(weights(across(first)));
    return add("Concat", parts, {{"axis", axis}});
  }

  ValueId computed(ValueId x) {
    const Shape shape = shape_of(x);
    switch (between(0, 7)) {
      case 0:
      case 1:
        return epilogue(convolved(x, shape[1]));
      case 2:
        return epilogue(add("MatMul", {x, weights({shape[3], between(1, 9)}, shape[3])}));
      case 3: {
        const ValueId bounded = add("Tanh", {x});
        const ValueId turned = add("Transpose", {bounded}, {{"perm", Shape{0, 1, 3, 2}}});
        const ValueId scores = add("MatMul", {add("Softmax", {x}), turned});
        return one_in(2) ? scores : add("MatMul", {add("Softmax", {scores}), x});
      }
      case 4:
        return add("Softmax", {x}, {{"axis", between(0, 3)}});
      case 5:
        return add(pick({"MaxPool", "AveragePool"}), {x},
                   {{"kernel_shape", Shape{3, 3}}, {"pads", Shape{1, 1, 1, 1}}});
      case 6: {
        const ValueId other = earlier();
        return add(pick({"Add", "Sub", "Max"}), {x, shape_of(other) == shape ? other : x});
      }
      default:
        return elementwise(x);
    }
  }

  ValueId convolved(ValueId x, std::int64_t channels) {
    const std::int64_t groups = one_in(3) ? channels : 1;
    const std::int64_t filters = groups > 1 || one_in(2) ? channels : between(1, 20);
    const std::int64_t kernel = pick({1, 3});
    const std::int64_t depth = channels / groups * kernel * kernel;
    return add("Conv", {x, weights({filters, channels / groups, kernel, kernel}, depth)},
               {{"group", groups}, {"pads", Shape(4, kernel / 2)}});
  }

  std::vector<ValueId> values_;
};

}  // namespace

TEST(RandomPlans, EqualTheReference) {
  for (std::uint32_t seed = 0; seed < 600 && !HasFailure(); ++seed) {
    SCOPED_TRACE(testing::Message() << "seed " << seed);
    checked_plan(RandomNetwork(seed).grow());
  }
}

}  // namespace tachy::test
