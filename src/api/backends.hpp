#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/backend.hpp"

namespace tachy {

/// Throws, with the names that there are, if this build has no such back end.
std::shared_ptr<const Backend> backend_named(std::string_view name);

/// Whether the pattern matches a tactic of this build, even one that this machine cannot run.
bool matches_any_tactic(const std::string& pattern);

}  // namespace tachy
