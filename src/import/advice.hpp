#pragma once

#include <string>

#include "base/error.hpp"

namespace tachy {

/// Runs `action`. An error of invalid input gains what `advise` returns, if anything, as a last
/// line.
template <class Advise, class Action>
decltype(auto) with_advice(const Advise& advise, const Action& action) {
  try {
    return action();
  } catch (const Error& error) {
    const std::string advice = advise();
    if (error.kind() != ErrorKind::invalid_input || advice.empty()) throw;
    fail_invalid("{}\n{}", error.what(), advice);
  }
}

}  // namespace tachy
