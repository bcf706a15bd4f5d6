#pragma once

#include <optional>

#include "runtime/tactic.hpp"

namespace tachy::plugin {

/// Runs a plugin that is not element-wise in `space`, in the type and layout that its tensors have
/// if it takes those.
std::optional<Proposal> propose_plugin_layer(const Site& site, Space space);

}  // namespace tachy::plugin
