// The commands, and their arguments as plain data. A command prints its result or throws.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "measure/latency.hpp"
#include "tachy/session.hpp"

namespace tachy::cli {

struct TacticArguments {
  bool tune = false;
  std::optional<std::filesystem::path> replay_from;
  std::optional<std::filesystem::path> save_to;
  std::vector<std::string> exclusions;
};

/// What every command takes: a model with its build options, or an engine.
struct ModelArguments {
  std::filesystem::path path;
  NamedShapes shapes;
  Precision precision = Precision::fp32;
  TacticArguments tactics;
};

struct BuildArguments {
  ModelArguments model;
  SessionOptions session;  ///< To tune in, and to check the pins against.
  std::filesystem::path output;
};

struct InspectArguments {
  ModelArguments model;
  SessionOptions session;
  bool json = false;
  bool csv = false;
};

struct RunArguments {
  ModelArguments model;
  SessionOptions session;
  std::vector<std::string> inputs;
  std::optional<std::filesystem::path> output;
};

struct BenchArguments {
  ModelArguments model;
  SessionOptions session;
  std::vector<std::string> inputs;
  Schedule schedule;
  bool json = false;
};

void execute(const BuildArguments& arguments);
void execute(const InspectArguments& arguments);
void execute(const RunArguments& arguments);
void execute(const BenchArguments& arguments);

}  // namespace tachy::cli
