// Streams a user's data into a model, for `run`, `eval` and `compare` alike. data_listing.hpp finds
// the files; pictures and frames are then preprocessed, and NumPy arrays are cut into feeds. It
// holds one batch at a time, and gives the same batches in the same order on every machine.
// labels.hpp reads what the data set says is in them.
//
//     DataSource data(list_data("photos/"), model);
//     while (const std::optional<Batch> batch = data.next()) use(batch->inputs);
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "datasets/data_listing.hpp"
#include "datasets/tensor_feeds.hpp"
#include "engine/compiled_model.hpp"
#include "tachy/error.hpp"
#include "tasks/picture_feed.hpp"
#include "video/video_reader.hpp"

namespace tachy {

/// What one place of a batch holds.
struct Sample {
  const DataItem* item;             ///< In the source's listing.
  std::optional<Picture> picture;   ///< As it was decoded; `nullopt` for tensors.
  LetterboxTransform transform;     ///< For tensors, that of a picture of the input's own size.
  std::optional<FramePlace> frame;  ///< If it is from a video.
};

/// The inputs of one run.
struct Batch {
  /// In the order of the graph's ports, with their types. The next batch may reuse their memory.
  std::vector<Tensor> inputs;
  /// A feed of tensors is one sample. Where pictures run out, the last one fills the batch.
  std::vector<Sample> samples;
  std::int64_t size = 1;  ///< The samples that it has room for.
};

class DataSource {
 public:
  /// Pictures are prepared as the model says. Throws if the model cannot take them. See
  /// `Preprocessing` for `rounds_up`.
  DataSource(DataListing listing, const CompiledModel& model, bool rounds_up = false);

  [[nodiscard]] const DataListing& listing() const { return listing_; }
  [[nodiscard]] bool holds_pictures() const { return !pictures_.empty(); }

  /// Lets the inputs of so many batches of pictures be in use at once, instead of one. Call it
  /// first.
  void keep_batches(std::size_t count) { pictures_.resize(count, pictures_.front()); }

  using OnUnreadable = std::function<void(const DataItem&, const Error&)>;

  /// `nullopt` after the last. An unreadable picture, or the rest of a video, goes to
  /// `on_unreadable`, and is left out; by default its error is thrown.
  std::optional<Batch> next(const OnUnreadable& on_unreadable = {});

  /// The share of the data that `next` has given, from 0 to 1.
  [[nodiscard]] double done() const;

 private:
  std::optional<Batch> next_pictures(PictureFeed& feed, const OnUnreadable& on_unreadable);

  /// From the item `next_item_`; `nullopt` at the end of a video.
  std::optional<Sample> next_picture();
  std::optional<Batch> next_tensors();

  DataListing listing_;
  std::vector<GraphPort> ports_;
  std::optional<Preprocessing> settings_;
  std::vector<PictureFeed> pictures_;  ///< They take turns. None for tensors.
  std::size_t turn_ = 0;
  std::size_t next_item_ = 0;
  std::optional<TensorFeeds> feeds_;  ///< Of the item `next_item_`, once it is begun.
  std::int64_t next_feed_ = 0;
  std::unique_ptr<VideoReader> video_;  ///< Likewise.
};

}  // namespace tachy
