// Running a model on files: sample by sample, or once on the given inputs.
#include <algorithm>
#include <utility>

#include "api/data_run.hpp"
#include "api/destinations.hpp"
#include "api/drawing_files.hpp"
#include "api/input_files.hpp"
#include "api/job.hpp"
#include "api/ports.hpp"
#include "api/text_files.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"
#include "datasets/data_listing.hpp"
#include "pictures/drawing/drawing.hpp"
#include "pictures/picture_file.hpp"
#include "report/predictions.hpp"
#include "tachy/files.hpp"
#include "tasks/postprocess.hpp"

namespace tachy {
namespace {

/// Delivers what the options ask for, sample by sample.
class SampleResults {
 public:
  SampleResults(const PredictFilesOptions& options, const Engine& engine,
                const DataListing& listing, Log& log)
      : options_(options),
        engine_(engine),
        settings_(Internals::state(engine)->model->postprocessing),
        limits_(Internals::settings(options.predict)
                    .over({.masks = MaskResolution::picture}, settings_.class_names)),
        log_(log) {
    if (options.draw) drawings_.emplace(*options.draw, listing);
    if (options.save.outputs) outputs_.emplace(*options.save.outputs, FileKind::tensors, listing);
    if (options.save.inputs) inputs_.emplace(*options.save.inputs, FileKind::tensors, listing);
    if (!options.save_txt) return;
    if (settings_.task == ModelTask::semantic) {
      fail_invalid("YOLO's text has no form for semantic segmentation; --json gives the masks");
    }
    if (kind_of_file(listing.items.front().path) == FileKind::tensors) {
      fail_invalid("--save-txt needs pictures, but the data is NumPy files");
    }
    const TextFiles& texts = texts_.emplace(*options.save_txt);
    for (ResultNames names; const DataItem& item : listing.items)
      texts.check(names.next(item.path));
  }

  void add(const Batch& batch, std::int64_t slot, std::span<const Port> ports,
           std::span<const Tensor> batch_outputs) {
    const Sample& sample = batch.samples[static_cast<std::size_t>(slot)];
    const std::vector<Tensor> outputs = outputs_of_sample(batch_outputs, slot, batch.size);
    const std::string name = name_results(sample);
    if (inputs_) {
      inputs_->write(
          name + (batch.inputs.size() == 1 ? ".npy" : ".npz"),
          named_after(engine_.inputs(), outputs_of_sample(batch.inputs, slot, batch.size)));
    }
    if (outputs_) outputs_->write(name + ".npz", named_after(ports, outputs));

    const std::size_t own = engine_.outputs().size();
    const std::vector<TaskResult> found = predict(batch, sample, std::span(outputs).first(own));
    if (drawings_ && sample.picture) {
      drawings_->add(sample, file_name_,
                     draw(*sample.picture, found.front().predictions, found.front().masks));
    }
    if (texts_)
      texts_->write(
          name, format_yolo_text(sample.transform.picture, found.front(), options_.save_scores));
    for (const TaskResult& each : found) {
      if (options_.on_predictions)
        options_.on_predictions(sample.item->path, with_masks(each, masks_));
      if (options_.print)
        print(options_.json ? document_.add(sample, each) : format_predictions(sample, each));
    }
    if (options_.json || outputs_ || !options_.print) return;
    for (std::size_t port = has_task(settings_) ? own : 0; port < ports.size(); ++port) {
      print(summarize(ports[port].name, outputs[port]));
    }
  }

  void add_failure(const DataItem& item, const Error& error) {
    ++(kind_of_file(item.path) == FileKind::video ? failed_videos_ : failed_pictures_);
    if (options_.on_unreadable) options_.on_unreadable(error);
    if (options_.json) print(document_.add_failure(item.path, error.what()));
  }

  void finish() {
    print(document_.finish(log_.warnings()));
    if (drawings_) drawings_->finish();
    if (failed_videos_ != 0)
      fail_invalid("{} could not be read whole", count_of(failed_videos_, "video"));
    if (failed_pictures_ != 0)
      fail_invalid("{} could not be read", count_of(failed_pictures_, "picture"));
  }

 private:
  void print(std::string_view text) const {
    if (options_.print) options_.print(text);
  }

  /// Without an extension. A frame adds its number to its video's name.
  std::string name_results(const Sample& sample) {
    if (!outputs_ && !inputs_ && !drawings_ && !texts_) return "";
    if (!sample.frame || sample.frame->number == 0) file_name_ = names_.next(sample.item->path);
    return sample.frame ? fmt::format("{}.{:06}", file_name_, sample.frame->number) : file_name_;
  }

  /// A feed of tensors may be a batch of its own.
  std::vector<TaskResult> predict(const Batch& batch, const Sample& sample,
                                  std::span<const Tensor> outputs) {
    std::vector<Shape> feed;
    if (!sample.picture && !batch.inputs.empty()) feed.push_back(batch.inputs.front().shape());
    if (options_.json || options_.draw || options_.save_txt || options_.on_predictions ||
        !limits_.classes.empty()) {
      expect_task(settings_);
    }
    const auto read = [&] {
      return postprocess_batch(settings_, feed, outputs, sample.transform, limits_);
    };
    std::vector<TaskResult> found(1);
    if (has_task(settings_)) found = with_context([&] { return sample.item->path; }, read);
    if (!std::exchange(is_checked_, true)) {
      check_limits_apply(options_.predict, found.front().format, log_);
      const bool expects_predictions = sample.picture && !outputs_ && !inputs_;
      if (!settings_.task && expects_predictions) log_.note(std::string(no_task_hint));
    }
    return found;
  }

  const PredictFilesOptions& options_;
  const Engine& engine_;
  const Postprocessing& settings_;
  PredictionLimits limits_;
  Log& log_;
  std::optional<ResultFiles> outputs_;
  std::optional<ResultFiles> inputs_;
  std::optional<DrawingFiles> drawings_;
  std::optional<TextFiles> texts_;
  MaskTensors masks_;
  ResultNames names_;
  std::string file_name_;  ///< For the results of the latest picture or video.
  PredictionsDocument document_;
  bool is_checked_ = false;
  std::int64_t failed_pictures_ = 0;
  std::int64_t failed_videos_ = 0;
};

void expect_every_input(const Engine& engine, const NamedTensors& inputs) {
  for (const Port& port : missing_inputs(engine, inputs)) {
    if (!port.fixed_value) {
      fail_invalid("input {} is missing; give it with --input {}=FILE.npy", describe(port),
                   printable(port.name));
    }
  }
}

void warn_of_unused_options(const Job& job, std::span<const std::filesystem::path> files) {
  const auto is_picture = [](const auto& file) { return kind_of_file(file) == FileKind::picture; };
  const BuildOptions& options = job.options().build;
  if (std::ranges::none_of(files, is_picture)) warn_of_unused_preprocessing(options, job.log());
  const PictureOptions pictures = picture_options(Internals::settings(options));
  if (pictures.postprocessing != Postprocessing{} || pictures.output_name) {
    job.log().warn(
        "--input gives tensors, not predictions; for those, name the file without the flag");
  }
}

}  // namespace

void predict_files(const Model& model, const std::vector<std::filesystem::path>& data,
                   const PredictFilesOptions& options) {
  if (data.empty()) throw UsageError("expected a picture, a folder or a list of files");
  check_tensor_files(options.save);
  check_extension(options.draw, ResultFormat::picture, "--draw writes pictures");
  if (std::error_code missing; options.save_txt && extension_of(*options.save_txt) == ".txt" &&
                               !is_directory(*options.save_txt, missing)) {
    fail_invalid("{}: --save-txt takes a folder, which gets a file for each picture",
                 options.save_txt->string());
  }
  Log log(options.model.listener);
  const Job job(log, model, options.model, Placeholders::if_asked);
  DataListing listing = list_with_notes(data, log);
  Engine engine = job.open();
  // `ResultFiles` checks a folder.
  const auto unless_folder = [](const std::optional<std::filesystem::path>& place) {
    return place && kind_of_file(*place) == FileKind::tensors ? place : std::nullopt;
  };
  job.check_files(engine,
                  {{unless_folder(options.save.outputs), FileContent::tensors, "--output"},
                   {unless_folder(options.save.inputs), FileContent::tensors, "--save-input"}},
                  data);
  engine = job.tune_if_asked(engine, job.shapes());

  // Post-processing refuses NaN by itself, so only outputs that go on as tensors need a full
  // search.
  const bool gives_tensors =
      options.save.outputs || !has_task(Internals::state(engine)->model->postprocessing);
  DataRun run(job, engine, std::move(listing), gives_tensors ? NanSearch::all : NanSearch::sample);
  SampleResults results(options, engine, run.source().listing(), log);
  std::int64_t frames = 0;
  const auto on_unreadable = [&](const DataItem& item, const Error& error) {
    if (run.source().listing().items.size() == 1 && frames == 0) throw error;
    results.add_failure(item, error);
  };
  const auto use = [&](const Batch& batch, std::span<const Tensor> outputs) {
    for (std::int64_t slot = 0; slot < std::ssize(batch.samples); ++slot) {
      results.add(batch, slot, run.ports(), outputs);
      if (!batch.samples[slot].frame) continue;
      ++frames;
      if (options.on_frame) options.on_frame(frames, std::min(run.source().done(), 0.99));
    }
  };
  run.run(use, on_unreadable);
  if (frames != 0 && options.on_frame) options.on_frame(frames, 1);
  results.finish();
  job.save_tactics_if_asked(engine);
}

NamedTensors run_once(const Model& model, const RunInputs& inputs, const RunOptions& options) {
  check_tensor_files(options.save);
  Log log(options.model.listener);
  const Job job(log, model, options.model, Placeholders::if_asked);
  Engine engine = job.open();
  const InputFiles files(engine, inputs);
  job.check_files(engine,
                  {{options.save.outputs, FileContent::tensors, "--output"},
                   {options.save.inputs, FileContent::tensors, "--save-input"}},
                  files.paths());
  const NamedTensors tensors = files.read();
  expect_every_input(engine, tensors);
  warn_of_unused_options(job, files.paths());

  const NamedShapes shapes = merge_shapes(job.shapes(), tensors);
  engine = job.tune_if_asked(engine, shapes);
  Session session(engine, job.session_options(NanSearch::all));
  session.prepare(shapes);
  log.take_warnings(session);
  NamedTensors outputs = session.run(tensors);
  if (options.save.inputs) write_tensors(*options.save.inputs, tensors);
  if (options.save.outputs) write_tensors(*options.save.outputs, outputs);
  job.save_tactics_if_asked(engine);
  return outputs;
}

}  // namespace tachy
