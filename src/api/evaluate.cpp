#include <algorithm>
#include <utility>

#include "api/data_run.hpp"
#include "api/destinations.hpp"
#include "api/job.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "evaluate/accuracy.hpp"
#include "pictures/picture_file.hpp"
#include "tachy/analysis.hpp"

namespace tachy {
namespace {

/// "top1", "Top-1" and "top_1" are one name.
const Metric& metric_named(std::span<const Metric> metrics, std::string_view name) {
  if (name.empty()) return metrics.front();
  const auto letters = [](std::string_view text) {
    std::string plain = lower_case(text);
    std::erase_if(plain, [](char letter) { return letter == '-' || letter == '_'; });
    return plain;
  };
  const auto found = std::ranges::find(metrics, letters(name),
                                       [&](const Metric& metric) { return letters(metric.key); });
  if (found == metrics.end()) {
    std::string known;
    for (const Metric& metric : metrics) known += (known.empty() ? "" : ", ") + metric.key;
    fail_invalid("--fail-under: expected one of the metrics {}, found '{}'", known, name);
  }
  return *found;
}

void check_evaluate_options(std::span<const std::filesystem::path> data,
                            const EvaluateOptions& options) {
  if (data.empty()) fail_invalid("expected data to evaluate on, found no path");
  for (const std::filesystem::path& place : data) {
    if (extension_of(place) != ".json") continue;
    fail_invalid("{0}: --data takes the pictures; give COCO's labels with --labels {0}",
                 place.string());
  }
  check_extension(options.save_detections, ResultFormat::json, "--save-detections writes JSON");
  if (Internals::settings(options.predict).top) {
    throw UsageError("'top' does not apply: top-1 and top-5 are both scored");
  }
  for (const Requirement& each : options.fail_under) {
    const bool in_range = each.percent >= 0 && each.percent <= 100;
    if (!in_range) fail_invalid("--fail-under: expected a percentage, found {}", each.percent);
  }
}

/// As soon as the task is known, and so before the long work.
void check_options_suit(const EvaluateOptions& options, ModelTask task, const OutputFormat& format,
                        Log& log) {
  check_limits_apply(options.predict, format, log);
  if (format.task == ModelTask::classify && (options.labels || options.save_detections)) {
    fail_invalid("--labels and --save-detections are for detectors, but this model classifies");
  }
  if (task == ModelTask::semantic && options.save_detections) {
    fail_invalid("--save-detections is for detectors, but this model classifies pixels");
  }
  for (const Requirement& each : options.fail_under) {
    metric_named(metrics_of(task), each.metric);
    if (each.percent > 0 && each.percent < 1) {
      log.warn(fmt::format("--fail-under takes percentages, so {0} means {0}%", each.percent));
    }
  }
}

}  // namespace

Report evaluate(const Model& model, const std::filesystem::path& data,
                const EvaluateOptions& options) {
  return evaluate(model, std::span(&data, 1), options);
}

Report evaluate(const Model& model, std::span<const std::filesystem::path> data,
                const EvaluateOptions& options) {
  check_evaluate_options(data, options);
  std::optional<Protocol> chosen;
  if (const std::optional<std::string>& word = options.protocol) {
    chosen = with_context([] { return "protocol"; },
                          [&] { return parse_word<Protocol>(lower_case(*word)); });
  }
  Log log(options.model.listener);
  const Job job(log, model, options.model, Placeholders::if_asked);
  DataListing listing = list_with_notes(data, log, options.split);
  Engine engine = job.open();
  std::vector<std::filesystem::path> sources(data.begin(), data.end());
  sources.push_back(options.labels.value_or(""));
  job.check_files(engine,
                  {{options.save_detections, FileContent::detections, "--save-detections"},
                   {options.html, FileContent::page, "--html"}},
                  std::move(sources));
  engine = job.tune_if_asked(engine, job.shapes());

  const Postprocessing& settings = Internals::state(engine)->model->postprocessing;
  const Protocol protocol = chosen.value_or(usual_protocol(settings.task));
  const bool takes_its_names = settings.class_names.empty() && listing.data_set;
  const PredictionLimits limits =
      Internals::settings(options.predict)
          .over(scoring_limits(settings.task, protocol),
                takes_its_names ? listing.data_set->names : settings.class_names);
  DataRun run(job, engine, std::move(listing), NanSearch::sample,
              protocol == Protocol::ultralytics);
  Scorer scorer(settings, run.source().listing(),
                {protocol, limits, options.labels, options.save_detections});
  bool is_first = true;
  run.run([&](const Batch& batch, std::span<const Tensor> outputs) {
    scorer.add(batch, outputs);
    if (std::exchange(is_first, false)) {
      check_options_suit(options, settings.task.value_or(ModelTask::none), scorer.format(), log);
    }
    log.note_all(scorer.take_notes());
    log.progress("scoring", run.source().done());
  });
  const std::vector<std::string> names = scorer.class_names();
  const Accuracy accuracy = std::move(scorer).finish();
  job.save_tactics_if_asked(engine);

  const Report report =
      log.report(AccuracyReport{accuracy, protocol, limits, names, log.warnings()}, job.title());
  if (options.html) write_text(*options.html, report.to_html());
  for (const Requirement& each : options.fail_under) {
    const Metric& metric = metric_named(accuracy.metrics, each.metric);
    if (metric.value >= each.percent) continue;
    throw ThresholdError(
        fmt::format("{} is {:.6g}, which is under {}", metric.title, metric.value, each.percent),
        report);
  }
  return report;
}

}  // namespace tachy
