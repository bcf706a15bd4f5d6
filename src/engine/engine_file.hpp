// The engine file, as docs/reference/engine-format.md describes it. Equal models give equal bytes,
// and whatever loads is a valid graph.
#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <vector>

#include "engine/compiled_model.hpp"

namespace tachy {

/// Whether a file with these first bytes is meant to be an engine, sound or not.
bool looks_like_engine(std::span<const std::byte> bytes);

void save_engine(const CompiledModel& model, const std::filesystem::path& path);

/// The constants borrow the mapped file, whose pages are not resident afterwards.
CompiledModel load_engine(const std::filesystem::path& path);

/// The bytes that `save_engine` writes.
std::vector<std::byte> engine_to_bytes(const CompiledModel& model);

/// The result keeps a copy of `bytes`.
CompiledModel engine_from_bytes(std::span<const std::byte> bytes);

}  // namespace tachy
