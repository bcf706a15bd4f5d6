// The commands, and their arguments as plain data. A command prints its result or throws.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "api/explain.hpp"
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

/// The forms of a ledger that were asked for. With none, it is printed as tables.
struct OutputArguments {
  bool json = false;
  bool csv = false;
  std::optional<std::filesystem::path> html;
  std::optional<std::filesystem::path> trace;
};

/// A device that is not at hand, and what the user measured on it.
struct SheetArguments {
  std::optional<std::string> device;
  std::optional<double> latency_ms;
};

struct BuildArguments {
  ModelArguments model;
  SessionOptions session;  ///< To tune in, and to check the pins against.
  std::filesystem::path output;
};

struct InspectArguments {
  ModelArguments model;
  SessionOptions session;
  SheetArguments sheet;
  OutputArguments output;
};

struct ProfileArguments {
  ModelArguments model;
  SessionOptions session;
  std::vector<std::string> inputs;
  Schedule schedule;
  OutputArguments output;
};

struct ExplainArguments {
  ExplainRequest request;  ///< Without reports, it asks how to collect them on the device.
  SheetArguments sheet;
  OutputArguments output;
};

struct DeviceArguments {
  std::optional<std::string> sheet;  ///< Without one, this machine is measured.
  SessionOptions session;
  std::optional<std::filesystem::path> save;
  bool list = false;
  bool json = false;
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

/// The flags as they were typed, since they follow trtexec's rules and not ours.
struct TrtexecArguments {
  std::vector<std::string> words;
};

void execute(const BuildArguments& arguments);
void execute(const InspectArguments& arguments);
void execute(const RunArguments& arguments);
void execute(const BenchArguments& arguments);
void execute(const ProfileArguments& arguments);
void execute(const ExplainArguments& arguments);
void execute(const DeviceArguments& arguments);
void execute(const EvalArguments& arguments);
void execute(const CompareArguments& arguments);
void execute(const TrtexecArguments& arguments);

}  // namespace tachy::cli
