#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "cli/commands.hpp"
#include "cli/inputs.hpp"

namespace tachy::cli {

/// For files and folders that need not exist yet.
bool same_file_name(const std::filesystem::path& a, const std::filesystem::path& b);

/// Throws if the file cannot be written, or is one of `sources`.
void check_destination(const std::filesystem::path& path,
                       std::span<const std::filesystem::path> sources);

std::vector<std::filesystem::path> files_read(const Engine& engine, const ModelArguments& model,
                                              std::span<const InputFile> inputs = {});

/// Throws if `output` or the file of --save-tactics cannot be written, or would replace the other
/// or a file that the command reads. For use before any long work.
void check_destinations(const Engine& engine, const ModelArguments& model,
                        const std::optional<std::filesystem::path>& output = std::nullopt,
                        std::span<const InputFile> inputs = {});

}  // namespace tachy::cli
