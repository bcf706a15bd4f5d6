// Every flag is declared here, the one file that sees CLI11.
#include "cli/command_line.hpp"

#include <charconv>
#include <cmath>
#include <cstdint>
#include <string_view>

#include <CLI/CLI.hpp>

#include "api/precision.hpp"
#include "base/error.hpp"
#include "base/shape.hpp"
#include "tachy/version.hpp"

namespace tachy::cli {
namespace {

/// Decimal, whole and the same in every locale, which CLI11's conversions are not.
template <class Number>
Number parse_number(std::string_view text, Number least, std::string_view expected) {
  Number number{};
  const auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc() || end != text.end() || !std::isfinite(number) || number < least) {
    fail_invalid("expected {}, found '{}'", expected, text);
  }
  return number;
}

void add_shape(std::string_view text, NamedShapes& shapes) {
  const std::size_t equals = text.rfind('=');
  if (equals == std::string_view::npos) {
    fail_invalid("expected NAME=SIZES, such as images=1x3x640x640, found '{}'", text);
  }
  const Shape shape = parse_shape(text.substr(equals + 1));
  const std::string name(text.substr(0, equals));
  if (!shapes.emplace(name, shape).second) fail_invalid("'{}' is given twice", name);
}

/// An option whose every value goes to `take`; an Error from that is a wrong call.
CLI::Option* add_value(CLI::App& command, const std::string& names, const std::string& placeholder,
                       const std::string& help,
                       const std::function<void(const std::string&)>& take) {
  const auto take_each = [names, take](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) take(value);
    } catch (const Error& error) {
      throw CLI::ValidationError(names, error.what());
    }
    return true;
  };
  return command.add_option(names, take_each, help)->type_name(placeholder);
}

void declare_model(CLI::App& command, ModelArguments& model, bool takes_engine = true) {
  add_value(command, takes_engine ? "ENGINE" : "MODEL", "FILE",
            takes_engine ? "An engine, or an ONNX model to build first" : "An ONNX model",
            [&](const std::string& path) { model.path = path; })
      ->required();
  add_value(command, "--shape", "NAME=1x3x640x640", "The shape of an input; once per input",
            [&](const std::string& text) { add_shape(text, model.shapes); })
      ->take_all();
  add_value(command, "--precision", "NAME", "The engine's arithmetic (default: fp32)",
            [&](const std::string& name) { model.precision = precision_named(name); });
}

void declare_session(CLI::App& command, SessionOptions& session) {
  add_value(command, "--threads", "N", "Threads to run on (default: every CPU allowed)",
            [&](const std::string& text) {
              session.set_threads(parse_number(text, 1, "a count of 1 or more"));
            });
  add_value(command, "--backend", "NAME", "Where to run (default: cpu)",
            [&](const std::string& name) { session.set_backend(name); });
}

void declare_tactics(CLI::App& command, TacticArguments& tactics, SessionOptions& session) {
  command.add_flag("--tune", tactics.tune, "Time each layer's tactics here, and pin the fastest");
  add_value(command, "--tactics", "FILE", "Pin tactics as this file says",
            [&](const std::string& path) { tactics.replay_from = path; });
  add_value(command, "--save-tactics", "FILE", "Write the engine's pins as text, for --tactics",
            [&](const std::string& path) { tactics.save_to = path; });
  add_value(command, "--exclude-tactics", "PATTERN",
            "Never use these, such as 'conv.winograd*'; may be repeated",
            [&](const std::string& pattern) {
              session.exclude_tactics(pattern);
              tactics.exclusions.push_back(pattern);
            })
      ->take_all();
  command.add_flag_callback(
      "--strict-tactics", [&] { session.set_strict_tactics(true); },
      "Fail, rather than warn, if a pin does not apply");
}

void declare_inputs(CLI::App& command, std::vector<std::string>& inputs) {
  add_value(command, "--input", "NAME=FILE.npy",
            "An input; FILE.npy alone if there is just one, FILE.npz for several",
            [&](const std::string& text) { inputs.push_back(text); })
      ->take_all();
}

void declare(CLI::App& command, BuildArguments& arguments) {
  declare_model(command, arguments.model, /*takes_engine=*/false);
  declare_session(command, arguments.session);
  declare_tactics(command, arguments.model.tactics, arguments.session);
  add_value(command, "-o,--output", "FILE.engine", "Where to write the engine",
            [&](const std::string& path) { arguments.output = path; })
      ->required();
  command.get_option("--threads")->needs("--tune");
  command.get_option("--backend")->needs("--tune");
}

void declare(CLI::App& command, InspectArguments& arguments) {
  declare_model(command, arguments.model);
  declare_session(command, arguments.session);
  declare_tactics(command, arguments.model.tactics, arguments.session);
  command.add_flag("--json", arguments.json, "Print one JSON document");
  command.add_flag("--csv", arguments.csv, "Print the rows as CSV")->excludes("--json");
}

void declare(CLI::App& command, RunArguments& arguments) {
  declare_model(command, arguments.model);
  declare_session(command, arguments.session);
  declare_tactics(command, arguments.model.tactics, arguments.session);
  declare_inputs(command, arguments.inputs);
  add_value(command, "-o,--output", "FILE.npz",
            "Where to write the outputs (default: print a summary)",
            [&](const std::string& path) { arguments.output = path; });
}

void declare(CLI::App& command, BenchArguments& arguments) {
  declare_model(command, arguments.model);
  declare_session(command, arguments.session);
  declare_tactics(command, arguments.model.tactics, arguments.session);
  declare_inputs(command, arguments.inputs);
  Schedule& schedule = arguments.schedule;
  add_value(command, "--duration", "SECONDS", "How long to measure (default: 2)",
            [&](const std::string& text) {
              schedule.seconds = parse_number(text, 0.0, "a number of seconds");
            });
  add_value(command, "--runs", "N", "Measure exactly this many runs", [&](const std::string& text) {
    schedule.runs = parse_number(text, 1, "a count of 1 or more");
  })->excludes("--duration");
  add_value(command, "--warmup", "N", "Runs before measuring (default: 0.3 seconds' worth)",
            [&](const std::string& text) {
              schedule.warmup_runs = parse_number(text, 0, "a count of 0 or more");
            });
  command.add_flag("--json", arguments.json, "Print one JSON document");
}

template <class Arguments>
void add_command(CLI::App& app, const std::string& name, const std::string& help, Command& chosen) {
  CLI::App& command = *app.add_subcommand(name, help);
  const auto arguments = std::make_shared<Arguments>();
  declare(command, *arguments);
  command.callback([arguments, &chosen] { chosen = *arguments; });
}

}  // namespace

Command parse_command_line(int argc, const char* const* argv) {
  Command chosen;
  CLI::App app("Compiles a network into an engine, runs it, and counts its work.", "tachy");
  app.set_version_flag("--version", fmt::format("tachy {}", version()));
  app.require_subcommand(0, 1);
  add_command<BuildArguments>(app, "build", "Compile an ONNX model into an engine", chosen);
  add_command<RunArguments>(app, "run", "Run on inputs from NumPy files", chosen);
  add_command<InspectArguments>(app, "inspect", "Print the ledger, without running", chosen);
  add_command<BenchArguments>(app, "bench", "Measure latency, throughput and TOPS", chosen);

  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return Information{app.help()};
  } catch (const CLI::CallForVersion& request) {
    return Information{fmt::format("{}\n", request.what())};
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> commands = app.get_subcommands();
    const std::vector<std::string> unknown = app.remaining();
    if (!unknown.empty() && unknown.front() == argv[1] && !unknown.front().starts_with('-')) {
      throw UsageError(fmt::format("unknown command '{}'; expected build, run, inspect or bench",
                                   unknown.front()));
    }
    throw UsageError(fmt::format("{}\nSee 'tachy {}--help'.", error.what(),
                                 commands.empty() ? "" : commands.front()->get_name() + " "));
  }
  if (app.get_subcommands().empty()) throw UsageError("expected a command\n\n" + app.help());
  return chosen;
}

}  // namespace tachy::cli
