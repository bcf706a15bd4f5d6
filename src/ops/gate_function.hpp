#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace tachy::ops {

/// An activation inside a recurrent layer.
struct GateFunction {
  std::string_view name;  ///< In lower case.
  double (*function)(double x, double alpha, double beta);
  int coefficients = 0;  ///< How many of `alpha` and `beta` it reads.
  float alpha = 0;
  float beta = 0;

  double operator()(double x) const { return function(x, alpha, beta); }
};

/// `names` has commas between them. Each function that reads a coefficient takes the next of that
/// list, while it lasts.
std::vector<GateFunction> gate_functions(std::string_view names, std::span<const float> alphas,
                                         std::span<const float> betas);

}  // namespace tachy::ops
