#pragma once

#include <vector>

#include "cpu/kernels/coded_interface.hpp"

namespace tachy::cpu {

/// An instruction set with the dot products of an extension, under that one's name. It keeps its
/// other kernels, and those of its products that the extension has nothing better for.
class ExtendedSet {
 public:
  ExtendedSet(const KernelSet& base, const DotKernels& extension);
  /// Keeps all of them, since vectors are better at thin products.
  ExtendedSet(const KernelSet& base, const MatrixKernels& unit);
  ExtendedSet(const ExtendedSet&) = delete;
  ExtendedSet& operator=(const ExtendedSet&) = delete;

  [[nodiscard]] const KernelSet& kernels() const { return set_; }

 private:
  void link(const char* name);

  std::vector<CodedProductKernel> products_;
  DotKernels dots_;
  KernelSet set_;
};

}  // namespace tachy::cpu
