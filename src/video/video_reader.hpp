// A video's frames, upright and in the order of display, with none dropped or repeated. FFmpeg
// decodes a few of them ahead while the caller works, so memory does not grow with the length.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <cstdio>
#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "tachy/picture.hpp"
#include "video/ffmpeg.hpp"

namespace tachy {

struct FramePlace {
  std::int64_t number = 0;  ///< From 0.
  double time = 0;          ///< In seconds from the start of the file.
  std::string frame_rate;   ///< The video's mean, as a fraction.
};

struct VideoFrame {
  Picture picture;
  FramePlace place;
};

class VideoReader {
 public:
  /// Errors name the file and the cause.
  explicit VideoReader(std::filesystem::path path);
  VideoReader(const VideoReader&) = delete;
  VideoReader& operator=(const VideoReader&) = delete;
  ~VideoReader();

  /// `nullopt` after the last. If the video is cut off or damaged, it throws after the last sound
  /// frame, and on each further call.
  std::optional<VideoFrame> next();

  [[nodiscard]] const VideoFacts& facts() const { return facts_; }

  /// The share that `next` has given; 0 if the video does not say how long it is.
  [[nodiscard]] double done() const;

 private:
  using Stream = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  void read_ahead();
  std::optional<VideoFrame> read_frame(std::int64_t number);
  void expect_whole();

  std::filesystem::path path_;
  VideoFacts facts_;
  Transcript log_;
  Stream pixels_{nullptr, std::fclose};
  Stream times_{nullptr, std::fclose};
  std::optional<Process> decoder_;
  std::optional<FramePlace> latest_;

  std::mutex mutex_;  ///< For the next four.
  std::deque<VideoFrame> ready_;
  std::exception_ptr failure_;
  bool has_ended_ = false;
  bool is_abandoned_ = false;
  std::condition_variable changed_;
  std::thread reader_;
};

}  // namespace tachy
