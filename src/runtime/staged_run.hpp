// Runs a graph stage by stage (passes/stages.hpp). Plans and their memory are the executor's.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "passes/stages.hpp"

namespace tachy {

/// A graph whose typed part has run.
struct StartedRun {
  std::vector<Tensor> results;                   ///< The outputs of that part.
  std::shared_ptr<const passes::Sequel> sequel;  ///< Null if that was all.
  /// If set, it is told the index of each of the sequel's deciding layers once that has run.
  std::function<void(std::size_t)> after_deciding;
};

using StartRun = std::function<StartedRun(const Subgraph&, std::span<const Tensor>)>;

/// The outputs of the whole graph; those of later stages may share memory with anything.
std::vector<Tensor> finish_run(StartedRun run, std::span<const Tensor> inputs,
                               const StartRun& start);

}  // namespace tachy
