#include "datasets/data_source.hpp"

#include <utility>

#include "base/error.hpp"
#include "pictures/picture_file.hpp"
#include "tasks/picture_options.hpp"

namespace tachy {

DataSource::DataSource(DataListing listing, const CompiledModel& model, bool rounds_up)
    : listing_(std::move(listing)), ports_(model.graph.inputs), settings_(preprocessing_of(model)) {
  TACHY_ASSERT(!listing_.items.empty());
  if (kind_of_file(listing_.items.front().path) == FileKind::tensors) return;
  pictures_.emplace_back(model, "give .npz files with all of them", rounds_up);
}

std::optional<Batch> DataSource::next(const OnUnreadable& on_unreadable) {
  return holds_pictures() ? next_pictures(pictures_[turn_++ % pictures_.size()], on_unreadable)
                          : next_tensors();
}

double DataSource::done() const {
  double begun = video_ ? video_->done() : 0;
  if (feeds_) begun = static_cast<double>(next_feed_) / static_cast<double>(feeds_->count());
  return (static_cast<double>(next_item_) + begun) / static_cast<double>(listing_.items.size());
}

std::optional<Sample> DataSource::next_picture() {
  const DataItem& item = listing_.items[next_item_];
  if (kind_of_file(item.path) == FileKind::video) {
    if (!video_) video_ = std::make_unique<VideoReader>(item.path);
    if (const std::optional<VideoFrame> frame = video_->next())
      return Sample{&item, frame->picture, {}, frame->place};
    video_.reset();
    ++next_item_;
    return std::nullopt;
  }
  Sample sample{&item, read_picture(item.path)};
  ++next_item_;
  return sample;
}

std::optional<Batch> DataSource::next_pictures(PictureFeed& feed,
                                               const OnUnreadable& on_unreadable) {
  Batch batch{.size = feed.preprocessor().batch_size()};
  std::vector<Picture> pictures;
  while (std::ssize(pictures) < batch.size && next_item_ < listing_.items.size()) {
    try {
      const std::optional<Sample> sample = next_picture();
      if (!sample || !sample->picture) continue;
      pictures.push_back(*sample->picture);
      batch.samples.push_back(*sample);
    } catch (const Error& error) {
      if (!on_unreadable || !blames_input(error)) throw;
      // The frames before a video's fault go first. Its reader will throw the same again.
      if (video_ && !pictures.empty()) break;
      video_.reset();
      on_unreadable(listing_.items[next_item_++], error);
    }
  }
  if (pictures.empty()) return std::nullopt;

  ThreadPool this_thread(1);  // Decoding takes longer than this anyway.
  PictureFeed::Result prepared = feed.prepare(pictures, this_thread);
  batch.inputs = std::move(prepared.inputs);
  for (std::size_t slot = 0; slot < pictures.size(); ++slot) {
    batch.samples[slot].transform = prepared.transforms[slot];
  }
  return batch;
}

std::optional<Batch> DataSource::next_tensors() {
  if (next_item_ == listing_.items.size()) return std::nullopt;
  const DataItem& item = listing_.items[next_item_];
  if (!feeds_) {
    const InputArrays arrays = read_input_arrays(item.path, ports_);
    with_context([&] { return item.path; }, [&] { feeds_.emplace(arrays, ports_); });
    next_feed_ = 0;
  }
  TACHY_ASSERT(feeds_);
  const TensorFeeds& feeds = *feeds_;
  Batch batch{feeds.feed(next_feed_++)};
  batch.samples = {
      {.item = &item, .transform = transform_of_tensors(settings_, ports_, batch.inputs)}};
  if (next_feed_ == feeds.count()) {
    feeds_.reset();
    ++next_item_;
  }
  return batch;
}

}  // namespace tachy
