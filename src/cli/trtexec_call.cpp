#include "cli/trtexec_call.hpp"

#include <algorithm>

#include "media/text_file.hpp"

namespace tachy::cli {
namespace {

void read_inference_flags(TrtexecFlags& flags, TrtexecCall& call) {
  tensorrt::SummaryStyle& style = call.style;
  style.runs_per_average = flags.count("avgRuns").value_or(style.runs_per_average);
  style.queries_per_run = call.model.implicit_batch.value_or(1);
  if (flags.has("percentile")) style.percentiles.clear();
  for (const std::string& item : flags.items("percentile")) {
    const double percent = style.percentiles.emplace_back(number_in<double>(item).value_or(-1));
    if (percent < 0 || percent > 100) refuse_flag("percentile", "0 to 100", item);
  }
  // giexec's iterations are averages, and it has no duration.
  const bool is_giexec = flags.has("half2") || flags.has("hostTime") || flags.has("engine");
  style.has_giexec_lines = is_giexec || flags.has("deploy") || flags.has("uff");
  call.warm_up = {.ms = flags.amount("warmUp").value_or(200)};
  call.timing = {std::max<std::int64_t>(flags.count("iterations", 0).value_or(10), 1) *
                     (is_giexec ? style.runs_per_average : 1),
                 1000 * flags.amount("duration").value_or(is_giexec ? 0 : 3),
                 flags.amount("idleTime").value_or(0)};
  for (const auto& [name, file] : flags.named_items("loadInputs"))
    call.inputs.push_back({name, file});
  call.times.file = flags.text("exportTimes");
  call.profile = {flags.is_on("dumpProfile"), flags.text("exportProfile")};
  call.outputs = {flags.is_on("dumpOutput"), flags.text("exportOutput")};
}

}  // namespace

TrtexecCall read_trtexec_call(TrtexecFlags& flags, std::span<const std::string> words) {
  TrtexecCall call{.model = read_trtexec_model(flags)};
  // trtexec's own --threads has no value.
  if (std::ranges::any_of(words,
                          [](const std::string& word) { return word.starts_with("--threads="); })) {
    const auto threads = static_cast<int>(flags.count("threads").value_or(1));
    call.session.set_threads(threads);
    call.model.arguments.options.set_threads(threads);
  }
  call.layers = {flags.is_on("dumpLayerInfo"), flags.text("exportLayerInfo")};
  if (call.layers.is_wanted()) {
    const std::string_view flag =
        flags.has("profilingVerbosity") ? "profilingVerbosity" : "nvtxMode";
    const std::string verbosity = flags.text(flag).value_or("default");
    call.are_layers_detailed = verbosity == "detailed" || verbosity == "verbose";
    if (!call.are_layers_detailed && verbosity != "default" && verbosity != "layer_names_only" &&
        verbosity != "none") {
      refuse_flag(flag, "detailed, layer_names_only or none", verbosity);
    }
  }
  call.infers = !flags.is_either_on("skipInference", "buildOnly");
  if (call.infers) read_inference_flags(flags, call);
  return call;
}

}  // namespace tachy::cli
