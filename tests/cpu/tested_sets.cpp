#include "cpu/tested_sets.hpp"

#include "cpu/counting/counting.hpp"
#include "cpu/instruction_set.hpp"

namespace tachy::test {

std::vector<TestedSet> tested_sets() {
  std::vector<TestedSet> sets;
  for (const cpu::KernelSet* kernels : cpu::usable_kernel_sets()) sets.push_back({kernels, false});
#if defined(__x86_64__)
  if (sets.size() > 1) sets.push_back({&counting_avx2, true});
  sets.push_back({&counting_avx512, true});
#else
  sets.push_back({&counting_neon, true});
#endif
  sets.push_back({&counting_portable, true});
  return sets;
}

}  // namespace tachy::test
