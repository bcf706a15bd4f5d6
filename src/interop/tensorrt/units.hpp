// Which layers run on the DLA and which on the GPU, and the time that goes to moving data.
#pragma once

#include "interop/explanation.hpp"
#include "interop/tensorrt/engine_run.hpp"

namespace tachy::tensorrt {

/// The model's nodes that each layer computes.
using LayerNodes = std::vector<std::vector<const SourceNode*>>;

/// Gives each row its path, and adds the facts on reformats and on the DLA. The first rows of the
/// ledger are the layers of `run`. Without a model, each has no `nodes`.
void split_between_units(Explanation& result, const EngineRun& run, const LayerNodes& nodes,
                         const Question& question);

}  // namespace tachy::tensorrt
