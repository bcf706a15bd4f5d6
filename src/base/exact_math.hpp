// Elementary functions that give the same bits on every host. They use only operations that
// IEEE 754 defines exactly, where a C library's results vary with its version and the CPU.
// Relative errors are a few parts in 10^15 (10^12 for `erfc` and `pow`), far below a float's.
#pragma once

namespace tachy::exact {

double exp(double x);
double expm1(double x);
double log(double x);
double log1p(double x);
double pow(double base, double exponent);
double tanh(double x);
double erf(double x);
double erfc(double x);
double sin(double x);
double cos(double x);
double atan(double x);

}  // namespace tachy::exact
