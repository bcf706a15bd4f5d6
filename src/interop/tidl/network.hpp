// One network, put together from the files that describe it.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "interop/explanation.hpp"
#include "interop/tidl/reports.hpp"

namespace tachy::tidl {

/// The content of one file; a log may have both tables and a trace.
struct Reports {
  std::string path;
  std::vector<Net> tables;
  std::optional<Net> simulation;
  std::optional<Trace> trace;
  std::optional<std::map<std::int64_t, std::string>> names;
};

/// `nullopt` if the text is none of TIDL's reports.
std::optional<Reports> read_reports(std::string_view text);

/// The subgraphs, with all that the files say of each layer. Throws if they are not of one import.
std::vector<Net> join_reports(std::span<const Reports> files, const Question& question,
                              Origin& origin);

}  // namespace tachy::tidl
