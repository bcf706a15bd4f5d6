#pragma once

#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/backend.hpp"

namespace tachy {

/// Throws, with the names that there are, if this build has no such back end.
std::shared_ptr<const Backend> backend_named(std::string_view name);

/// Whether the pattern matches a tactic of this build, even one that this machine cannot run.
bool matches_any_tactic(const std::string& pattern);

/// Notes each pattern that matches none. That is no error, since a stored pattern may come from
/// another architecture or release.
void note_idle_patterns(std::string_view source, const std::set<std::string>& patterns,
                        std::vector<std::string>& notes);

}  // namespace tachy
