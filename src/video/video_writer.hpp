// Drawings as a video, in the usual codec of the container that the file's extension names.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "engine/picture_settings.hpp"
#include "tachy/picture.hpp"
#include "video/ffmpeg.hpp"

namespace tachy {

/// The file is written in place, and FFmpeg completes it when its input ends. So the frames that
/// were added can be played even after an error, or if this process is killed.
class VideoWriter {
 public:
  VideoWriter(std::filesystem::path path, Extent size, const std::string& frame_rate);
  VideoWriter(const VideoWriter&) = delete;
  VideoWriter& operator=(const VideoWriter&) = delete;
  ~VideoWriter();

  /// A drawing of that size: RGB, with no gap between the rows.
  void add(const Picture& frame);

  /// Throws if the file could not be written.
  void finish();

 private:
  bool close();
  [[noreturn]] void fail_writing() const;

  std::filesystem::path path_;
  Extent size_;
  Transcript log_;
  std::optional<Descriptor> input_;
  std::optional<Process> encoder_;
};

/// Throws if the file cannot be written, or exists and is not one that a `VideoWriter` made.
void check_video_destination(const std::filesystem::path& path);

}  // namespace tachy
