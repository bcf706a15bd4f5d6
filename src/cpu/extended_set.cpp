#include "cpu/extended_set.hpp"

#include <algorithm>
#include <iterator>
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
  link(extension.name);
}

ExtendedSet::ExtendedSet(const KernelSet& base, const MatrixKernels& unit)
    : products_(base.dots->products, base.dots->products + base.dots->product_count),
      dots_(*base.dots),
      set_(base) {
  std::ranges::copy(std::span(unit.products, unit.product_count), std::back_inserter(products_));
  link(unit.name);
}

void ExtendedSet::link(const char* name) {
  dots_.products = products_.data();
  dots_.product_count = static_cast<int>(products_.size());
  set_.name = name;
  set_.dots = &dots_;
}

}  // namespace tachy::cpu
