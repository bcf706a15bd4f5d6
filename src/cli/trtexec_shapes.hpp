// The shapes that trtexec would run a model on.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "cli/trtexec_flags.hpp"
#include "graph/graph.hpp"
#include "tachy/session.hpp"

namespace tachy::cli {

/// Each input's is from --shapes, or else from the optimisation profile in use. As in trtexec, a
/// size that nothing gives is 1. `batch` is an implicit one.
NamedShapes read_trtexec_shapes(TrtexecFlags& flags, std::span<const GraphPort> inputs,
                                std::optional<std::int64_t> batch, bool is_uff);

}  // namespace tachy::cli
