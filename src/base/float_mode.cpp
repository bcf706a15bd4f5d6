#include "base/float_mode.hpp"

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace tachy {
namespace {

#if defined(__x86_64__)

constexpr std::uint64_t ieee_mode = 0x1F80;   // MXCSR: every exception masked
constexpr std::uint64_t flush_bits = 0x8040;  // flush-to-zero and denormals-are-zero

std::uint64_t read_float_control() { return _mm_getcsr(); }
void write_float_control(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }

#elif defined(__aarch64__)

constexpr std::uint64_t ieee_mode = 0;
constexpr std::uint64_t flush_bits = 1U << 24U;  // FPCR.FZ

std::uint64_t read_float_control() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void write_float_control(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }

#else
#error "Tachy runs on x86-64 and AArch64"
#endif

}  // namespace

FloatMode::FloatMode(Denormals denormals) : saved_(read_float_control()) {
  write_float_control(denormals == Denormals::flush ? ieee_mode | flush_bits : ieee_mode);
}

FloatMode::~FloatMode() { write_float_control(saved_); }

}  // namespace tachy
