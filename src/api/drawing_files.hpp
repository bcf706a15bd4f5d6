// Where `run --draw` writes: a picture for each picture, and a video for each video.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "api/destinations.hpp"
#include "datasets/data_source.hpp"
#include "video/video_writer.hpp"

namespace tachy {

class DrawingFiles {
 public:
  /// Throws now if any of the files could not be written, or would replace what it should not.
  DrawingFiles(const std::filesystem::path& place, const DataListing& listing);

  /// `name` is that of the sample's file, without an extension.
  void add(const Sample& sample, const std::string& name, const Picture& drawing);

  /// Completes the latest video.
  void finish();

 private:
  ResultFiles files_;
  std::optional<VideoWriter> video_;
};

}  // namespace tachy
