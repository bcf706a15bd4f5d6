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
  std::optional<std::filesystem::path> save_to;
};

/// What every command takes: a model with its build options, or an engine.
struct ModelArguments {
  std::filesystem::path path;
  BuildOptions options;  ///< The config's, and over them the flags'.
  NamedShapes shapes;    ///< Those of `options`.
  TacticArguments tactics;
  std::optional<std::filesystem::path> save_calibration;  ///< Only `build` has one.
};

/// Which answers to read from the outputs. What is not given depends on the command.
struct AnswerArguments {
  std::optional<int> top;
  std::optional<float> confidence;
  std::optional<float> iou;
  std::optional<int> max_boxes;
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
  std::vector<std::filesystem::path> pictures;
  std::optional<std::filesystem::path> output;
  std::optional<std::filesystem::path> save_input;
  std::optional<std::filesystem::path> draw;
  AnswerArguments answers;
  bool json = false;
};

/// The least that a metric may be, in percent.
struct Requirement {
  std::string metric;  ///< Empty for the one that people quote.
  double least = 0;
};

struct EvalArguments {
  ModelArguments model;
  SessionOptions session;
  std::filesystem::path data;
  std::optional<std::filesystem::path> labels;
  std::optional<std::filesystem::path> save_detections;
  std::vector<Requirement> requirements;
  AnswerArguments answers;
  bool json = false;
};

struct CompareArguments {
  std::filesystem::path reference;
  ModelArguments model;
  SessionOptions session;
  std::optional<std::filesystem::path> data;
  std::optional<double> tolerance;
  AnswerArguments answers;
  bool outputs_only = false;
  bool json = false;
};

struct BenchArguments {
  ModelArguments model;
  SessionOptions session;
  std::vector<std::string> inputs;
  std::vector<Precision> precisions;  ///< To compare, if there are several.
  Schedule schedule;
  bool json = false;
};

void execute(const BuildArguments& arguments);
void execute(const InspectArguments& arguments);
void execute(const RunArguments& arguments);
void execute(const BenchArguments& arguments);
void execute(const EvalArguments& arguments);
void execute(const CompareArguments& arguments);

}  // namespace tachy::cli
