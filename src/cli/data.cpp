#include "cli/data.hpp"

#include <utility>

#include "api/ports.hpp"
#include "base/error.hpp"
#include "cli/console.hpp"
#include "cli/tactics.hpp"

namespace tachy::cli {

DataListing list_with_notes(std::span<const std::filesystem::path> places) {
  DataListing listing = list_data(places);
  tell_notes(listing.notes);
  return listing;
}

void warn_of_unused_preprocessing(const BuildOptions& options) {
  if (Internals::settings(options).pictures.input == PictureOptions::Input{}) return;
  tell("warning",
       "tensors are fed as they are, so the options that prepare pictures, such as --preset and "
       "--mean, do not apply to them");
}

DataRun::DataRun(const Engine& engine, const ModelArguments& model, const SessionOptions& session,
                 DataListing listing)
    : engine_(engine),
      shapes_(model.shapes),
      session_(engine, session),
      source_(std::move(listing), *Internals::state(engine)->model) {
  if (!source_.holds_pictures()) warn_of_unused_preprocessing(model.options);
}

std::span<const Tensor> DataRun::run(const Batch& batch) {
  if (outputs_.empty()) check_first(batch);
  with_context([&] { return batch.samples.front().item->path; },
               [&] { Internals::executor(session_).run_reusing(batch.inputs, outputs_); });
  print_warnings(session_);
  return outputs_;
}

void DataRun::check_first(const Batch& batch) const {
  for (const auto& [name, shape] : shapes_) {
    const Shape& actual = batch.inputs[find_port(engine_.inputs(), name, "input")].shape();
    if (shape != actual) {
      fail_invalid("input '{}': --shape says {}, but the data gives {}{}", name,
                   format_shape(shape), format_shape(actual),
                   source_.holds_pictures() ? "; for pictures, only a model takes --shape, and "
                                              "--size sets an engine's late height and width"
                                            : "");
    }
  }
  const Framing& framing = batch.samples.front().framing;
  if (framing.picture == framing.input && framing.resized != framing.input) {
    tell("note",
         "the first picture has the input's size, and is still enlarged and cropped; if the "
         "pictures were cropped beforehand, add --resize stretch");
  }
}

AnswerLimits limits_from(const AnswerArguments& arguments, AnswerLimits usual) {
  if (arguments.top) usual.top = *arguments.top;
  if (arguments.confidence) usual.confidence = *arguments.confidence;
  if (arguments.iou) usual.iou = *arguments.iou;
  if (arguments.max_boxes) usual.most_boxes = *arguments.max_boxes;
  return usual;
}

void check_limits_apply(const AnswerArguments& arguments, const OutputFormat& format) {
  if (arguments.top && format.task != ModelTask::classify) {
    fail_invalid("--top is for classifiers, and this model is not known to be one");
  }
  if (format.task != ModelTask::detect) {
    if (arguments.confidence || arguments.iou || arguments.max_boxes) {
      fail_invalid(
          "--confidence, --iou and --max-boxes are for detectors, and this model is not known to "
          "be one");
    }
  } else if (arguments.iou && !needs_suppression(format.head)) {
    tell("note", "--iou has no effect, since this model gives each object one box by itself");
  }
}

}  // namespace tachy::cli
