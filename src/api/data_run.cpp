#include "api/data_run.hpp"

#include <algorithm>
#include <utility>

#include "api/ports.hpp"
#include "base/error.hpp"
#include "base/interruption.hpp"

namespace tachy {
namespace {

/// Each stream has an arena of its own, so there are few.
int streams_for(const DataListing& listing, int threads) {
  const auto is_video = [](const DataItem& item) {
    return kind_of_file(item.path) == FileKind::video;
  };
  int streams = std::ranges::all_of(listing.items, is_video) ? 4 : 1;
  while (threads % streams != 0) --streams;
  return streams;
}

}  // namespace

DataListing list_with_notes(std::span<const std::filesystem::path> places, Log& log,
                            const std::optional<std::string>& split) {
  DataListing listing = list_data(places, {}, split.value_or("val"));
  if (split && !listing.data_set)
    fail_invalid("--split chooses from a data set's YAML, but the data is none");
  log.note_all(listing.notes);
  return listing;
}

void warn_of_unused_preprocessing(const BuildOptions& options, Log& log) {
  if (Internals::settings(options).pictures.input == PreprocessingOptions{}) return;
  log.warn(
      "tensors are fed as they are, so the options that prepare pictures, such as --preset and "
      "--mean, do not apply to them");
}

DataRun::DataRun(const Job& job, const Engine& engine, DataListing listing, NanSearch search,
                 bool rounds_up)
    : log_(&job.log()),
      engine_(engine),
      shapes_(job.shapes()),
      source_(std::move(listing), *Internals::state(engine)->model, rounds_up) {
  SessionOptions options = job.session_options(search);
  const SessionOptions::State settings = Internals::settings(options);
  const int threads = streams_to_run_on(settings)->threads();
  const int count = settings.backend == "cpu" ? streams_for(source_.listing(), threads) : 1;
  options.set_threads(threads / count);
  streams_.reserve(static_cast<std::size_t>(count));
  while (std::ssize(streams_) < count) streams_.push_back({Session(engine, options)});
  if (source_.holds_pictures()) {
    source_.keep_batches(streams_.size());
  } else {
    warn_of_unused_preprocessing(job.options().build, *log_);
  }
}

void DataRun::run(const UseOutputs& use, const DataSource::OnUnreadable& on_unreadable) {
  std::size_t turn = 0;
  const auto finish_all = [&] {
    for (std::size_t age = 0; age < streams_.size(); ++age)
      finish(streams_[(turn + age) % streams_.size()], use);
  };
  const auto on_failure = [&](const DataItem& item, const Error& error) {
    finish_all();
    if (!on_unreadable) throw error;
    on_unreadable(item, error);
  };
  for (;; ++turn) {
    allow_interruption();
    Stream& stream = streams_[turn % streams_.size()];
    finish(stream, use);
    std::optional<Batch> batch = source_.next(on_failure);
    if (!batch) break;
    if (turn == 0) check_first(*batch);
    start(stream, std::move(*batch));
  }
  finish_all();
}

void DataRun::start(Stream& stream, Batch batch) {
  stream.batch = std::move(batch);
  stream.running =
      std::async(streams_.size() > 1 ? std::launch::async : std::launch::deferred, [&stream] {
        const FloatMode ieee(FloatMode::Denormals::keep);
        Internals::executor(stream.session).run_reusing(stream.batch.inputs, stream.outputs);
        Internals::check_range(stream.session, stream.batch.inputs, stream.outputs);
      });
}

void DataRun::finish(Stream& stream, const UseOutputs& use) {
  if (!stream.running.valid()) return;
  with_context([&] { return stream.batch.samples.front().item->path; },
               [&] { stream.running.get(); });
  Internals::gather_warnings(stream.session);
  // The streams would all say the same.
  for (const std::string& warning : stream.session.take_warnings()) {
    if (std::ranges::count(log_->warnings(), warning) == 0) log_->warn(warning);
  }
  use(stream.batch, stream.outputs);
  stream.batch = {};
}

void DataRun::check_first(const Batch& batch) const {
  for (const auto& [name, shape] : shapes_) {
    const Shape& actual = batch.inputs[find_port(engine_.inputs(), name, "input")].shape();
    if (shape != actual) {
      fail_invalid("input '{}': --shape says {}, but the data gives {}{}", name,
                   format_shape(shape), format_shape(actual),
                   source_.holds_pictures() ? "; for pictures, only a model takes --shape, and "
                                              "--size sets an engine's dynamic height and width"
                                            : "");
    }
  }
  const LetterboxTransform& transform = batch.samples.front().transform;
  if (transform.picture == transform.input && transform.resized != transform.input) {
    log_->note(
        "the first picture has the input's size, and is still enlarged and cropped; if the "
        "pictures were cropped beforehand, add --resize stretch");
  }
}

void check_limits_apply(const PredictOptions& options, const OutputFormat& format, Log& log) {
  const PredictOptions::State given = Internals::settings(options);
  if (given.top && format.task != ModelTask::classify) {
    fail_invalid("--top is for classifiers, and this model is not known to be one");
  }
  if (format.task != ModelTask::detect) {
    if (given.limits_boxes()) {
      fail_invalid(
          "--confidence, --iou and --max-boxes are for detectors, and this model is not known to "
          "be one");
    }
  } else if (given.iou && !needs_nms(format.head)) {
    log.note("--iou has no effect, since this model gives each object one box by itself");
  }
}

}  // namespace tachy
