#include "cpu/extended_set.hpp"

#include <algorithm>
#include <span>

namespace tachy::cpu {

ExtendedSet::ExtendedSet(const KernelSet& base, const DotKernels& extension)
    : dots_(extension), set_(base) {
  const std::span added(extension.products, extension.product_count);
  products_.assign(added.begin(), added.end());
  for (const CodedProductKernel& old : std::span(base.dots->products, base.dots->product_count)) {
    const auto replaces_it = [&](const CodedProductKernel& kernel) {
      return weight_type(kernel.arithmetic) == weight_type(old.arithmetic);
    };
    if (std::ranges::none_of(added, replaces_it)) products_.push_back(old);
  }
  dots_.products = products_.data();
  dots_.product_count = static_cast<int>(products_.size());
  set_.name = extension.name;
  set_.dots = &dots_;
}

}  // namespace tachy::cpu
