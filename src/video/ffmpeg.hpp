// Videos go through the ffmpeg and ffprobe programs, so that Tachy needs them only when it is given
// one, and works with any of their versions from 4.0 on. Frames cross as RGB, one at a time.
#pragma once

#include <cstdint>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/process.hpp"

namespace tachy {

/// What a video's header says.
struct VideoFacts {
  std::string frame_rate;          ///< As a fraction, such as 30000/1001.
  std::optional<double> duration;  ///< In seconds.
  /// The frames that a header counts, in a container where nothing else would show a cut.
  std::optional<std::int64_t> frames;
  std::string comment;
  bool is_stream = false;     ///< A recording of one may start between two key frames.
  bool has_fps_mode = false;  ///< Whether this FFmpeg has the option that replaced -vsync in 5.1.
};

/// Throws, with the cause, if FFmpeg is missing or the file is no video that it reads.
VideoFacts probe_video(const std::filesystem::path& path);

/// A path that FFmpeg cannot take for an option or a URL.
std::string ffmpeg_path(const std::filesystem::path& path);

/// `descriptors` are as for `Process::start`.
Process start_ffmpeg(const std::vector<std::string>& arguments,
                     std::initializer_list<int> descriptors);

/// The first line of what FFmpeg printed, without the addresses that it starts with.
std::string first_complaint(std::string_view log);

}  // namespace tachy
