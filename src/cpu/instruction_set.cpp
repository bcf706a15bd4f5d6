#include "cpu/instruction_set.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "cpu/isa/kernel_sets.hpp"

namespace tachy::cpu {
namespace {

#if defined(__x86_64__)
constexpr std::array built_kernel_sets{&portable_kernels, &avx2_kernels, &avx512_kernels};

// The builtin also asks whether the system saves the wide registers.
std::size_t usable_count() {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
      !__builtin_cpu_supports("f16c"))
    return 1;
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") ? 3 : 2;
}
#else
constexpr std::array built_kernel_sets{&portable_kernels, &neon_kernels};

std::size_t usable_count() { return built_kernel_sets.size(); }
#endif

}  // namespace

std::vector<const KernelSet*> all_kernel_sets() {
  return {built_kernel_sets.begin(), built_kernel_sets.end()};
}

std::vector<const KernelSet*> usable_kernel_sets() {
  return {built_kernel_sets.begin(), built_kernel_sets.begin() + usable_count()};
}

const KernelSet& fastest_kernel_set(std::string_view cap) {
  if (cap.empty()) return *built_kernel_sets.at(usable_count() - 1);
  std::vector<std::string_view> names;
  for (const KernelSet* set : built_kernel_sets) {
    if (set->name == cap) return *built_kernel_sets.at(std::min(names.size(), usable_count() - 1));
    names.emplace_back(set->name);
  }
  fail_invalid("TACHY_ISA is '{}', but the instruction sets of this architecture are {}", cap,
               fmt::join(names, ", "));
}

}  // namespace tachy::cpu
