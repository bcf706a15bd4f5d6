// Plain loops over pixels, which the compiler vectorises once for each instruction set.
#pragma once

#include <cstdlib>
#include <string>

namespace tachy {

/// Runs `work` with all that it calls compiled for the baseline, AVX2 or AVX-512.
template <class Work>
[[gnu::flatten]] void on_baseline(const Work& work) {
  work();
}

#if defined(__x86_64__)
template <class Work>
[[gnu::flatten, gnu::target("avx2")]] void on_avx2(const Work& work) {
  work();
}

template <class Work>
[[gnu::flatten, gnu::target("avx512f,avx512bw,avx512vl")]] void on_avx512(const Work& work) {
  work();
}
#endif

template <class Work>
void on_widest_vectors(const Work& work) {
#if defined(__x86_64__)
  static const std::string cap = [] {
    const char* const variable = std::getenv("TACHY_ISA");
    return variable == nullptr ? "" : variable;
  }();
  if ((cap.empty() || cap.starts_with("avx512")) && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    return on_avx512(work);
  }
  if (cap != "portable" && __builtin_cpu_supports("avx2")) return on_avx2(work);
#endif
  on_baseline(work);
}

}  // namespace tachy
