// The one-dimensional transforms of Winograd's F(m, 3): m outputs of a 3-tap filter from m + 2
// products. Each evaluates at 0, at pairs of points +p and -p, and at infinity; a pair shares its
// even and odd halves.
#pragma once

#include "cpu/simd/vector.hpp"

namespace tachy::cpu {

template <class Simd, int M>
struct WinogradMatrices;

/// Points 0, 1, -1.
template <class Simd>
struct WinogradMatrices<Simd, 2> {
  using Float = typename Simd::Float;

  TACHY_INLINE static void weights(const Float (&g)[3], Float (&u)[4]) {
    u[0] = g[0];
    u[1] = (g[0] + g[2] + g[1]) * 0.5F;
    u[2] = (g[0] + g[2] - g[1]) * 0.5F;
    u[3] = g[2];
  }

  TACHY_INLINE static void input(const Float (&d)[4], Float (&v)[4]) {
    v[0] = d[0] - d[2];
    v[1] = d[2] + d[1];
    v[2] = d[2] - d[1];
    v[3] = d[3] - d[1];
  }

  TACHY_INLINE static void output(const Float (&m)[4], Float (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] + m[3];
  }
};

/// Points 0, +-a, +-b with a = 3/4 and b = 3/2: close to 1 on both sides, which keeps the error
/// well below that of 1 and 2, and short in binary, so the data transforms' constants are exact.
template <class Simd>
struct WinogradMatrices<Simd, 4> {
  using Float = typename Simd::Float;

  static constexpr float a = 0.75F;
  static constexpr float b = 1.5F;

  TACHY_INLINE static Float scaled(float factor, Float x, Float sum) {
    return Simd::fma(Simd::broadcast(factor), x, sum);
  }

  // Each point's value is divided by the product of its distances to the other points.
  TACHY_INLINE static void weights(const Float (&g)[3], Float (&u)[6]) {
    constexpr float at_a = 2 * a * a * (a * a - b * b);
    constexpr float at_b = 2 * b * b * (b * b - a * a);
    const Float even_a = scaled(a * a, g[2], g[0]);
    const Float even_b = scaled(b * b, g[2], g[0]);
    u[0] = g[0] * (1 / (a * a * b * b));
    u[1] = scaled(a, g[1], even_a) * (1 / at_a);
    u[2] = scaled(-a, g[1], even_a) * (1 / at_a);
    u[3] = scaled(b, g[1], even_b) * (1 / at_b);
    u[4] = scaled(-b, g[1], even_b) * (1 / at_b);
    u[5] = g[2];
  }

  TACHY_INLINE static void input(const Float (&d)[6], Float (&v)[6]) {
    const Float even_a = scaled(-b * b, d[2], d[4]);
    const Float odd_a = scaled(-b * b, d[1], d[3]);
    const Float even_b = scaled(-a * a, d[2], d[4]);
    const Float odd_b = scaled(-a * a, d[1], d[3]);
    v[0] = scaled(a * a * b * b, d[0], scaled(-(a * a + b * b), d[2], d[4]));
    v[1] = scaled(a, odd_a, even_a);
    v[2] = scaled(-a, odd_a, even_a);
    v[3] = scaled(b, odd_b, even_b);
    v[4] = scaled(-b, odd_b, even_b);
    v[5] = scaled(a * a * b * b, d[1], scaled(-(a * a + b * b), d[3], d[5]));
  }

  TACHY_INLINE static void output(const Float (&m)[6], Float (&y)[4]) {
    const Float even_a = m[1] + m[2];
    const Float odd_a = m[1] - m[2];
    const Float even_b = m[3] + m[4];
    const Float odd_b = m[3] - m[4];
    y[0] = m[0] + even_a + even_b;
    y[1] = scaled(a, odd_a, odd_b * b);
    y[2] = scaled(a * a, even_a, even_b * (b * b));
    y[3] = scaled(a * a * a, odd_a, scaled(b * b * b, odd_b, m[5]));
  }
};

}  // namespace tachy::cpu
