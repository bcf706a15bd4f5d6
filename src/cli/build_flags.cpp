#include "cli/build_flags.hpp"

#include <cstdint>

#include <fmt/core.h>

#include "api/config.hpp"
#include "api/internals.hpp"
#include "api/precision.hpp"
#include "base/error.hpp"
#include "cli/console.hpp"
#include "cli/flag_values.hpp"
#include "cli/flags.hpp"

namespace tachy::cli {
namespace {

/// Gives a flag of the command its value from the config, unless it has one.
void pass_on(CLI::App& command, const std::string& name, const std::string& value,
             const BuildOptions::State& state) {
  CLI::Option* const option = command.get_option_no_throw("--" + name);
  const bool builds = command.get_name() == "build";
  const bool idle = builds && (name == "threads" || name == "backend") &&
                    command.count("--tune") == 0 && !state.for_command.contains("tune") &&
                    (name == "backend" || state.precision == Precision::fp32);
  // To look at a model must never change the files that its build wrote.
  const bool names_result = name == "output" || name.starts_with("save-");
  if (option == nullptr || idle || (names_result && !builds)) {
    tell("note", fmt::format("the config's '{}' does not apply here", name));
  } else if (option->count() == 0) {
    option->add_result(value);
    option->run_callback();
  }
}

}  // namespace

void BuildFlags::declare(CLI::App& command) {
  add_path(command, "--config", "FILE",
           "Options from a TOML file or a TIDL import config; flags override it", config_);
  for (const BuildSetting& setting : graph_settings()) declare(command, setting);
  for (const BuildSetting& setting : quantization_settings()) {
    declare(command, setting)->group("Quantization");
  }
  for (const BuildSetting& setting : picture_settings()) {
    declare(command, setting)->group("Pictures");
  }
}

void BuildFlags::settle(CLI::App& command, ModelArguments& model, SessionOptions& session) const {
  if (config_) model.options.read_config(*config_);
  for (const auto& [setting, value] : given_) setting->apply(model.options, value);
  Internals::change(model.options, [&](BuildOptions::State& state) {
    for (const auto& [name, value] : state.for_command) pass_on(command, name, value, state);
    state.for_command.clear();
    tell_notes(notes_on_config_plugins(state));  // Now, for the build may fail without them.
    state.config_plugins.clear();
    if (model.path.empty() && !state.config_model) {
      throw CLI::RequiredError(command.get_name() == "build" ? "MODEL" : "ENGINE");
    }
    model.path = model_to_build(model.path, state);
    model.shapes = state.shapes;
    state.quantization.threads = Internals::settings(session).threads;
    state.quantization.may_run_on_cpu = Internals::settings(session).backend == "cpu";
    state.quantization.allows_placeholders |= command.get_name() == "bench" ||
                                              command.get_name() == "inspect" ||
                                              command.get_name() == "profile";
    Internals::change(session, [&](SessionOptions::State& next) {
      next.allows_placeholders = state.quantization.allows_placeholders;
      next.tactics.exclusions.insert(state.exclusions.begin(), state.exclusions.end());
    });
  });
}

CLI::Option* BuildFlags::declare(CLI::App& command, const BuildSetting& setting) {
  const std::string names =
      setting.name == "colour" ? "--colour,--color" : fmt::format("--{}", setting.name);
  if (setting.kind == BuildSetting::Kind::toggle) {
    const auto take = [this, &setting](std::int64_t count) {
      given_.emplace_back(&setting, count > 0 ? "true" : "false");
    };
    return command.add_flag_function(names, take, std::string(setting.help));
  }
  if (setting.name == "precision" && precisions_ != nullptr) {
    return add_value(command, names, "NAME,...",
                     "fp32 (the default), fp16, int16, int8, or several",
                     [this, &setting](const std::string& list) {
                       *precisions_ = parse_precisions(list);
                       given_.emplace_back(&setting, name_of(precisions_->front()));
                     });
  }
  CLI::Option* const option =
      add_value(command, names, std::string(setting.placeholder), std::string(setting.help),
                [this, &setting](const std::string& value) {
                  BuildOptions trial;
                  setting.apply(trial, value);
                  for (const auto& [input, shape] : Internals::settings(trial).shapes) {
                    if (!shaped_.insert(input).second) fail_invalid("'{}' is given twice", input);
                  }
                  given_.emplace_back(&setting, value);
                });
  return setting.repeats() ? option->take_all() : option;
}

}  // namespace tachy::cli
