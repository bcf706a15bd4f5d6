// A back end whose tactics cost and take what a test says, for tests of choosing among them.
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "engine/compiled_model.hpp"
#include "runtime/backend.hpp"

namespace tachy::test {

struct ScriptedTactic {
  std::string name;
  double cycles = 0;        ///< What it tells the planner.
  double milliseconds = 0;  ///< How long its kernel, which computes nothing, keeps the CPU busy.
  std::size_t layers = 1;   ///< How many in a row it covers.
};

/// The back end "script" with the instruction set "one", which it adds to the tactics' names.
std::shared_ptr<const Backend> scripted_backend(const std::vector<ScriptedTactic>& script);

/// The layers Softmax_0, Softmax_1, ... one after another, on rows of 4, however many.
CompiledModel softmax_chain(int layers);

/// For a layer of that chain on `rows` rows.
PinKey chain_key(int layer, std::int64_t rows = 2);

}  // namespace tachy::test
