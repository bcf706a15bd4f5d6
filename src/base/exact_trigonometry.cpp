#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "base/exact_math.hpp"

namespace tachy::exact {
namespace {

constexpr double half_pi = std::numbers::pi / 2;

/// An angle as a number of quarter turns, modulo 4, and a rest of at most an eighth of a turn.
struct Angle {
  int quarters;
  double rest;
};

Angle angle_of(double quarters, double rest) {
  return {static_cast<int>(static_cast<long long>(quarters) & 3), rest};
}

/// Multiplies by 2 / pi piece by piece. Every partial product is exact, so whole turns drop out of
/// it without loss, however large `x` is.
Angle reduce_large_angle(double x) {
  // The fraction 2 / pi, 24 bits at a time.
  static constexpr std::array<int, 48> digits{
      0xA2F983, 0x6E4E44, 0x1529FC, 0x2757D1, 0xF534DD, 0xC0DB62, 0x95993C, 0x439041,
      0xFE5163, 0xABDEBB, 0xC561B7, 0x246E3A, 0x424DD2, 0xE00649, 0x2EEA09, 0xD1921C,
      0xFE1DEB, 0x1CB129, 0xA73EE8, 0x8235F5, 0x2EBB44, 0x84E99C, 0x7026B4, 0x5F7E41,
      0x3991D6, 0x398353, 0x39F49C, 0x845F8B, 0xBDF928, 0x3B1FF8, 0x97FFDE, 0x05980F,
      0xEF2F11, 0x8B5A0A, 0x6D1F6D, 0x367ECF, 0x27CB09, 0xB74F46, 0x3F669E, 0x5FEA2D,
      0x7527BA, 0xC7EBE5, 0xF17B3D, 0x0739F7, 0x8A5292, 0xEA6BFB, 0x5FB11F, 0x8D5D08};
  int exponent = 0;
  const double fraction = std::frexp(x, &exponent);
  const double leading = std::trunc(fraction * 0x1p26) * 0x1p-26;
  double quarters = 0;
  double sum = 0;
  double lost = 0;
  for (const int digit : digits) {
    exponent -= 24;
    for (const double part : {leading, fraction - leading}) {
      const double term = std::fmod(std::ldexp(part * digit, exponent), 4);
      const double rounded = sum + term;
      const double taken = rounded - sum;
      lost += (sum - (rounded - taken)) + (term - taken);
      quarters += std::nearbyint(rounded);
      sum = rounded - std::nearbyint(rounded);
    }
  }
  return angle_of(quarters, (sum + lost) * half_pi);
}

Angle reduce_angle(double x) {
  if (!std::isfinite(x)) return {0, std::numeric_limits<double>::quiet_NaN()};
  if (std::fabs(x) < half_pi / 2) return {0, x};
  if (std::fabs(x) > 0x1p20) return reduce_large_angle(x);
  // pi / 2 in three parts; the first two have 33 bits, so that their products are exact.
  const double quarters = std::nearbyint(x / half_pi);
  return angle_of(quarters, x - quarters * 0x1.921fb544p0 - quarters * 0x1.0b4611a6p-34 -
                                quarters * 0x1.3198a2e037073p-69);
}

double sine_of(Angle angle) {
  // Taylor's series of the sine, or in odd quarters of the cosine, from the inside out.
  const bool cosine = angle.quarters % 2 != 0;
  double sum = 1;
  for (int n = cosine ? 16 : 17; n > 1; n -= 2) {
    sum = 1 - sum * (angle.rest * angle.rest / (n * (n - 1)));
  }
  if (!cosine) sum *= angle.rest;
  return angle.quarters % 4 < 2 ? sum : -sum;
}

}  // namespace

double sin(double x) { return sine_of(reduce_angle(x)); }

double cos(double x) {
  const Angle angle = reduce_angle(x);
  return sine_of({angle.quarters + 1, angle.rest});
}

double atan(double x) {
  const bool steep = std::fabs(x) > 1;
  double slope = steep ? 1 / x : x;
  // Halving the angle twice leaves a slope under 0.2, whose series is short.
  for (int halving = 0; halving < 2; ++halving) slope /= 1 + std::sqrt(1 + slope * slope);
  double sum = 0;
  for (int n = 23; n > 0; n -= 2) sum = 1.0 / n - slope * slope * sum;
  const double angle = 4 * slope * sum;
  return steep ? std::copysign(half_pi, x) - angle : angle;
}

}  // namespace tachy::exact
