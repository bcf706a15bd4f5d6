#pragma once

#include <filesystem>
#include <optional>

namespace tachy {

/// How many threads this process can keep busy: the CPUs of its affinity mask, or its container's
/// quota if that is less.
int available_cpus();

/// The tightest CPU quota of this process's control groups (version 1 or 2) and their ancestors, in
/// whole CPUs. `root` stands for "/".
std::optional<int> cpu_quota(const std::filesystem::path& root);

}  // namespace tachy
