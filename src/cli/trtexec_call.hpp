// All that a call with trtexec's flags asks for, as plain data.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "cli/trtexec_accuracy.hpp"
#include "cli/trtexec_model.hpp"
#include "interop/tensorrt/trtexec_output.hpp"

namespace tachy::cli {

/// A phase lasts until it has both its runs and its time.
struct TrtexecPhase {
  std::int64_t runs = 1;
  double ms = 0;
  double idle_ms = 0;  ///< Between runs.
};

/// A report goes to the log, to a file, or to both.
struct TrtexecReport {
  bool is_dumped = false;
  std::optional<std::filesystem::path> file;

  [[nodiscard]] bool is_wanted() const { return is_dumped || file; }
};

/// Files of bare elements, by the name of their port.
struct TrtexecSample {
  std::map<std::string, std::string> inputs;
  std::map<std::string, std::string> references;
};

struct TrtexecCall {
  TrtexecModel model;
  SessionOptions session;
  TrtexecReport layers;
  bool are_layers_detailed = false;
  bool infers = true;
  std::vector<TrtexecSample> samples;  ///< If it infers, at least one; the first is timed.
  AccuracyCheck accuracy;
  TrtexecPhase warm_up;
  TrtexecPhase timing;
  tensorrt::SummaryStyle style;
  TrtexecReport times;
  TrtexecReport profile;
  TrtexecReport outputs;
};

/// `words` are those that `flags` were made from.
TrtexecCall read_trtexec_call(TrtexecFlags& flags, std::span<const std::string> words);

}  // namespace tachy::cli
