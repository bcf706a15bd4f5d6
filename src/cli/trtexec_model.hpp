// From trtexec's flags to the arguments that our own commands open an engine by.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/commands.hpp"
#include "cli/trtexec_flags.hpp"

namespace tachy::cli {

struct TrtexecModel {
  ModelArguments arguments;  ///< Its `shapes` are those to run on; the options may leave them late.
  std::optional<std::filesystem::path> save_to;
  std::optional<std::int64_t> implicit_batch;
  std::vector<std::string> input_names;
  std::vector<std::string> output_names;
};

/// Loads the plugins too.
TrtexecModel read_trtexec_model(TrtexecFlags& flags);

}  // namespace tachy::cli
