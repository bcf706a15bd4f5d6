// A report in the forms that the user asked for.
#pragma once

#include <filesystem>
#include <span>
#include <string_view>
#include <vector>

#include "cli/commands.hpp"
#include "report/report.hpp"

namespace tachy::cli {

/// Throws if a file cannot be written, or would replace another of them or one of `sources`. For
/// use before any long work.
void check_output(const OutputArguments& output, std::span<const std::filesystem::path> sources);

/// Writes the files, then prints. `title` heads the page and the trace.
void emit(const Report& report, const OutputArguments& output, std::string_view title);

}  // namespace tachy::cli
