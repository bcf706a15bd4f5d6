#include "api/calibration_data.hpp"

#include <cmath>
#include <limits>
#include <memory>
#include <utility>

#include "api/ports.hpp"
#include "base/error.hpp"
#include "datasets/batcher.hpp"
#include "datasets/data_source.hpp"
#include "interop/tensorrt/calibration_cache.hpp"
#include "pictures/picture_file.hpp"
#include "tasks/picture_feed.hpp"

namespace tachy {
namespace {

using quantize::StreamedFeed;

InputArrays arrays_by_port(std::span<const Port> ports, const NamedTensors& named) {
  InputArrays given{in_port_order(ports, named, "input")};
  for (std::size_t port = 0; port < ports.size(); ++port) {
    if (!given.arrays[port]) given.arrays[port] = ports[port].fixed_value;
    if (!given.arrays[port]) fail_invalid("input '{}' is missing", ports[port].name);
  }
  return given;
}

/// A stream whose first samples have been read, since they say what kind all must be.
class PeekedSamples {
 public:
  explicit PeekedSamples(SampleStream stream) : stream_(std::move(stream)), first_(stream_.next()) {
    holds_pictures_ = first_ && is_picture(*first_);
  }

  [[nodiscard]] bool holds_pictures() const { return holds_pictures_; }

  std::optional<Samples> next() {
    if (first_) return std::exchange(first_, std::nullopt);
    std::optional<Samples> samples = stream_.next();
    if (samples && is_picture(*samples) != holds_pictures_) {
      fail_invalid("{}: expected {} like those before; pictures and tensors cannot be mixed",
                   samples->name, holds_pictures_ ? "a picture" : "tensors");
    }
    return samples;
  }

 private:
  static bool is_picture(const Samples& samples) {
    return std::holds_alternative<Picture>(samples.content);
  }

  SampleStream stream_;
  std::optional<Samples> first_;
  bool holds_pictures_ = false;
};

class PictureBatches {
 public:
  PictureBatches(PeekedSamples samples, const CompiledModel& model)
      : samples_(std::move(samples)), feed_(model) {}

  std::optional<StreamedFeed> operator()() {
    StreamedFeed feed;
    std::vector<Picture> pictures;
    while (std::ssize(pictures) < feed_.preprocessor().batch_size()) {
      const std::optional<Samples> sample = samples_.next();
      if (!sample) break;
      if (pictures.empty()) feed.name = sample->name;
      feed.done = sample->done;
      pictures.push_back(std::get<Picture>(sample->content));
    }
    if (pictures.empty()) return std::nullopt;
    ThreadPool this_thread(1);  // Decoding takes longer than this anyway.
    feed.inputs = feed_.prepare(pictures, this_thread).inputs;
    return feed;
  }

 private:
  PeekedSamples samples_;
  PictureFeed feed_;
};

class TensorBatches {
 public:
  TensorBatches(PeekedSamples samples, const Graph& graph)
      : samples_(std::move(samples)), batcher_(graph) {}

  std::optional<StreamedFeed> operator()() {
    std::optional<Batcher::Run> run = batcher_.next();
    while (!run && add_samples()) run = batcher_.next();
    if (!run) run = batcher_.finish();
    if (!run) return std::nullopt;
    return StreamedFeed{std::move(*run), name_, std::lerp(done_before_, done_, batcher_.done())};
  }

 private:
  bool add_samples() {
    const std::optional<Samples> samples = samples_.next();
    if (!samples) return false;
    name_ = samples->name;
    done_before_ = std::exchange(done_, samples->done);
    const auto& arrays = std::get<InputArrays>(samples->content);
    with_context([&] { return name_; }, [&] { batcher_.add(arrays); });
    return true;
  }

  PeekedSamples samples_;
  Batcher batcher_;
  std::string name_;  ///< Of the latest samples.
  double done_before_ = 0;
  double done_ = 0;
};

/// A training split holds far more pictures than ranges need.
void thin_out(DataListing& listing) {
  constexpr std::size_t enough = 512;
  const std::size_t count = listing.items.size();
  if (count <= enough) return;
  for (std::size_t index = 0; index < enough; ++index)
    listing.items[index] = DataItem(listing.items[index * count / enough]);
  listing.items.resize(enough);
  listing.notes.push_back(fmt::format(
      "calibrating on {} pictures, spread evenly over the {} under 'train'", enough, count));
}

/// Copies of the stream share their place in the data.
template <class Runs>
quantize::FeedStream shared_stream(Runs runs) {
  return [shared = std::make_shared<Runs>(std::move(runs))] { return (*shared)(); };
}

}  // namespace

CalibrationSource calibration_source(const QuantizationRequest& request) {
  if (!request.data) return request.feeds ? CalibrationSource::samples : CalibrationSource::none;
  if (is_calibration_file(*request.data)) return CalibrationSource::saved;
  return tensorrt::is_calibration_cache(*request.data) ? CalibrationSource::cache
                                                       : CalibrationSource::samples;
}

SampleStream::SampleStream(const QuantizationRequest& request, std::span<const GraphPort> inputs,
                           BuildRecord& record)
    : items_(request.data ? items_of_places({*request.data}) : request.feeds),
      roots_(request.data_roots),
      most_files_(request.most_files),
      inputs_(inputs.begin(), inputs.end()),
      ports_(public_ports(inputs)),
      record_(record) {}

std::optional<Samples> SampleStream::next() {
  if (std::optional<Samples> frame = next_frame()) return frame;
  while (next_file_ == files_.size()) {
    const std::optional<CalibrationItem> item = items_ ? items_(ports_) : std::nullopt;
    if (!item) {
      items_ = nullptr;  // A caller's function need not expect a call after its end.
      return std::nullopt;
    }
    done_before_ = std::exchange(done_, item->done);
    if (const auto* picture = std::get_if<Picture>(&item->content)) {
      return Samples{*picture, item->name, done_};
    }
    if (const auto* named = std::get_if<NamedTensors>(&item->content)) {
      const std::string& name = item->name;
      const auto order = [&] { return arrays_by_port(ports_, *named); };
      return Samples{with_context([&] { return name; }, order), name, done_};
    }
    list(std::get<DataPlaces>(item->content));
  }
  return next_file();
}

void SampleStream::list(const DataPlaces& places) {
  DataListing listing = list_data(places, roots_, "train");
  if (listing.data_set) thin_out(listing);
  if (most_files_ && *most_files_ < std::ssize(listing.items)) {
    listing.items.resize(static_cast<std::size_t>(*most_files_));
  }
  record_.notes.insert(record_.notes.end(), listing.notes.begin(), listing.notes.end());
  record_.data_files.insert(record_.data_files.end(), places.begin(), places.end());
  for (const DataItem& file : listing.items) record_.data_files.emplace_back(file.path);
  files_ = std::move(listing.items);
  next_file_ = 0;
}

Samples SampleStream::next_file() {
  const std::string& path = files_[next_file_++].path;
  const double share = static_cast<double>(next_file_) / static_cast<double>(files_.size());
  const double done = std::lerp(done_before_, done_, share);
  if (kind_of_file(path) == FileKind::video) {
    video_ = std::make_shared<VideoReader>(path);
    next_time_ = -std::numeric_limits<double>::infinity();
    if (std::optional<Samples> frame = next_frame()) return std::move(*frame);
  }
  if (kind_of_file(path) == FileKind::tensors)
    return {read_input_arrays(path, inputs_), path, done};
  return {read_picture(path), path, done};
}

std::optional<Samples> SampleStream::next_frame() {
  // Neighbouring frames are much alike.
  constexpr double frames_per_video = 128;
  while (const std::optional<VideoFrame> frame = video_ ? video_->next() : std::nullopt) {
    if (frame->place.time < next_time_) continue;
    next_time_ =
        frame->place.time + video_->facts().duration.value_or(frames_per_video) / frames_per_video;
    const double share =
        (static_cast<double>(next_file_ - 1) + video_->done()) / static_cast<double>(files_.size());
    return Samples{frame->picture,
                   fmt::format("{}, frame {}", files_[next_file_ - 1].path, frame->place.number),
                   std::lerp(done_before_, done_, share)};
  }
  video_.reset();
  return std::nullopt;
}

CalibrationData open_calibration_data(const QuantizationRequest& request,
                                      const CompiledModel& model, BuildRecord& record) {
  PeekedSamples samples(SampleStream(request, model.graph.inputs, record));
  if (!samples.holds_pictures())
    return {shared_stream(TensorBatches(std::move(samples), model.graph))};
  return {shared_stream(PictureBatches(std::move(samples), model)), true};
}

}  // namespace tachy
