// The one way from calibration data to the quantizer. Files, pictures in memory and arrays all
// become the same runs, one at a time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "api/internals.hpp"
#include "datasets/data_listing.hpp"
#include "datasets/tensor_feeds.hpp"
#include "quantize/calibration_context.hpp"
#include "video/video_reader.hpp"

namespace tachy {

enum class CalibrationSource : std::uint8_t {
  none,
  samples,  ///< Pictures or arrays, in files or in memory.
  saved,    ///< A file from `Engine::save_calibration`.
  cache,    ///< A TensorRT calibration cache.
};

CalibrationSource calibration_source(const QuantizationRequest& request);

struct Samples {
  std::variant<InputArrays, Picture> content;
  std::string name;
  double done = 0;  ///< As in `CalibrationItem`.
};

/// The items with their folders, lists and NumPy files opened: a picture or a set of arrays at a
/// time.
class SampleStream {
 public:
  /// Adds to `record`, which must outlive it, the files that it finds and what it skips.
  SampleStream(const QuantizationRequest& request, std::span<const GraphPort> inputs,
               BuildRecord& record);

  /// `nullopt` after the last.
  std::optional<Samples> next();

 private:
  void list(const DataPlaces& places);
  Samples next_file();
  std::optional<Samples> next_frame();

  NextItem items_;
  DataPlaces roots_;
  std::optional<std::int64_t> most_files_;
  std::vector<GraphPort> inputs_;
  std::vector<Port> ports_;  ///< The same inputs.
  BuildRecord& record_;

  std::vector<DataItem> files_;  ///< Of the latest item.
  std::size_t next_file_ = 0;
  std::shared_ptr<VideoReader> video_;  ///< Of the latest file, until its end.
  double next_time_ = 0;
  double done_before_ = 0;  ///< Before that item, and with it.
  double done_ = 0;
};

struct CalibrationData {
  quantize::FeedStream feeds;
  bool holds_pictures = false;
};

/// The request's files or feeds, as the model takes them. Adds to `record` the files, and what the
/// user should know of them. `model` and `record` must outlive the stream.
CalibrationData open_calibration_data(const QuantizationRequest& request,
                                      const CompiledModel& model, BuildRecord& record);

}  // namespace tachy
