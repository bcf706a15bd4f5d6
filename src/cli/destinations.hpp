#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/file_content.hpp"
#include "cli/commands.hpp"
#include "cli/inputs.hpp"

namespace tachy::cli {

/// For files and folders that need not exist yet.
bool same_file_name(const std::filesystem::path& a, const std::filesystem::path& b);

enum class ResultFormat : std::uint8_t { tensors, picture, json, text };

/// Throws if the name is that of a file of another format. `instead` says what would be written.
void check_extension(const std::optional<std::filesystem::path>& path, ResultFormat format,
                     std::string_view instead);

/// Throws if the file cannot be written, is one of `sources`, or holds another kind of `content`.
void check_destination(const std::filesystem::path& path, FileContent content,
                       std::span<const std::filesystem::path> sources);

std::vector<std::filesystem::path> files_read(const Engine& engine, const ModelArguments& model,
                                              std::span<const InputFile> inputs = {});

/// A command's own result.
struct Destination {
  std::optional<std::filesystem::path> path;
  FileContent content = FileContent::other;
};

/// Throws if `output` or the file of --save-tactics cannot be written, or would replace the other
/// or a file that the command reads. For use before any long work.
void check_destinations(const Engine& engine, const ModelArguments& model,
                        const Destination& output = {}, std::span<const InputFile> inputs = {});

}  // namespace tachy::cli
