#pragma once

#include "runtime/backend.hpp"
#include "runtime/plan.hpp"

namespace tachy {

/// Plans a graph whose types are all known. It packs no weight and allocates no working memory.
Plan make_plan(Graph graph, const Backend& backend, int threads, const TacticRules& rules = {});

}  // namespace tachy
