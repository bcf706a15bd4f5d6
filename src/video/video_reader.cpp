#include "video/video_reader.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include <sys/socket.h>

#include "base/error.hpp"
#include "base/text.hpp"
#include "pictures/pixels.hpp"

namespace tachy {
namespace {

constexpr std::size_t frames_ahead = 2;
constexpr double ticks_per_second = 1e6;

/// Two outputs: a line with each frame's time on descriptor 3, and the frame as a PPM on 1. The
/// times come first, so that FFmpeg is never stuck on a frame while we wait for an earlier time.
std::vector<std::string> decoding_arguments(const std::filesystem::path& path,
                                            const VideoFacts& facts) {
  // Without -xerror, FFmpeg would make up the pixels of a damaged frame.
  std::vector<std::string> words{"-xerror", "-protocol_whitelist", "file", "-i", ffmpeg_path(path)};
  const auto add_output = [&](std::initializer_list<std::string> format) {
    words.insert(words.end(),
                 {"-map", "0:V:0", facts.has_fps_mode ? "-fps_mode" : "-vsync", "passthrough",
                  "-enc_time_base", "1/1000000", "-threads", "1", "-flush_packets", "1"});
    words.insert(words.end(), format);
  };
  add_output({"-vf", "crop=2:2:0:0", "-f", "framecrc", "pipe:3"});
  add_output(
      {"-pix_fmt", "rgb24", "-c:v", "ppm", "-f", "image2pipe", "-avioflags", "direct", "pipe:1"});
  return words;
}

/// The fields of the next line that is no comment; none at the end of the stream.
std::vector<std::string> read_fields(std::FILE* stream) {
  std::array<char, 512> line{};
  while (std::fgets(line.data(), line.size(), stream) != nullptr) {
    if (line[0] == '#') continue;
    const std::vector<std::string_view> fields = split_fields(line.data(), ", \n");
    return {fields.begin(), fields.end()};
  }
  return {};
}

double frames_in(double seconds, std::string_view rate) {
  const std::vector<std::string_view> parts = split_fields(rate, "/");
  const double divisor = parts.size() > 1 ? number_in<double>(parts[1]).value_or(1) : 1;
  return seconds * number_in<double>(parts.front()).value_or(0) / divisor;
}

}  // namespace

VideoReader::VideoReader(std::filesystem::path path) : path_(std::move(path)) {
  with_context([&] { return path_.string(); },
               [&] {
                 facts_ = probe_video(path_);
                 Channel pixels = Channel::open();
                 Channel times = Channel::open();
                 decoder_.emplace(start_ffmpeg(
                     decoding_arguments(path_, facts_),
                     {-1, pixels.theirs.get(), log_.descriptor(), times.theirs.get()}));
                 pixels_.reset(::fdopen(pixels.ours.release(), "rb"));
                 times_.reset(::fdopen(times.ours.release(), "r"));
               });
  if (!pixels_ || !times_) fail_out_of_memory("a video");
  reader_ = std::thread([this] { read_ahead(); });
}

VideoReader::~VideoReader() {
  {
    const std::lock_guard lock(mutex_);
    is_abandoned_ = true;
  }
  changed_.notify_all();
  for (const Stream* stream : {&pixels_, &times_}) ::shutdown(::fileno(stream->get()), SHUT_RD);
  reader_.join();
}

std::optional<VideoFrame> VideoReader::next() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return has_ended_ || !ready_.empty(); });
  if (ready_.empty()) {
    if (failure_) std::rethrow_exception(failure_);
    try {
      with_context([&] { return path_.string(); }, [&] { expect_whole(); });
    } catch (const Error&) {
      failure_ = std::current_exception();
      throw;
    }
    return std::nullopt;
  }
  VideoFrame frame = ready_.front();
  ready_.pop_front();
  changed_.notify_all();
  latest_ = frame.place;
  return frame;
}

double VideoReader::done() const {
  const double duration = facts_.duration.value_or(0);
  return latest_ && duration > 0 ? std::clamp(latest_->time / duration, 0.0, 1.0) : 0;
}

void VideoReader::read_ahead() {
  // A signal is for the caller's thread. Here it would cut a read short.
  sigset_t all;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::exception_ptr failure;
  try {
    for (std::int64_t number = 0; const std::optional<VideoFrame> frame = read_frame(number);
         ++number) {
      std::unique_lock lock(mutex_);
      ready_.push_back(*frame);
      changed_.notify_all();
      changed_.wait(lock, [&] { return is_abandoned_ || ready_.size() < frames_ahead; });
      if (is_abandoned_) return;
    }
  } catch (...) {
    failure = std::current_exception();
  }
  const std::lock_guard lock(mutex_);
  failure_ = failure;
  has_ended_ = true;
  changed_.notify_all();
}

std::optional<VideoFrame> VideoReader::read_frame(std::int64_t number) {
  // The header's lines are "P6", the width and height, and "255".
  read_fields(pixels_.get());
  const std::vector<std::string> size = read_fields(pixels_.get());
  if (read_fields(pixels_.get()).empty() || size.size() != 2) return std::nullopt;
  Pixels pixels(PixelFormat::rgb, number_in<std::int64_t>(size[0]).value_or(0),
                number_in<std::int64_t>(size[1]).value_or(0));
  if (std::fread(pixels.at(0, 0), pixels.bytes().size(), 1, pixels_.get()) != 1)
    return std::nullopt;
  // The stream, the times of decoding and of display, and more.
  const std::vector<std::string> line = read_fields(times_.get());
  const std::optional<double> ticks = line.size() > 2 ? number_in<double>(line[2]) : std::nullopt;
  if (!ticks) fail_invalid("{}: FFmpeg gave no time for frame {}", path_.string(), number);
  return VideoFrame{std::move(pixels).finish(),
                    {number, *ticks / ticks_per_second, facts_.frame_rate}};
}

void VideoReader::expect_whole() {
  const bool succeeded = decoder_ && decoder_->wait();
  const std::string log = log_.text();
  if (!latest_) {
    fail_invalid("FFmpeg decodes no frame of it before a fault: {}",
                 log.empty() ? "it is empty" : first_complaint(log));
  }
  // Some containers' readers complain of a cut, and still succeed. In a stream, the complaints are
  // of what comes before the first key frame.
  if (!succeeded || (!log.empty() && !facts_.is_stream)) {
    fail_invalid("the video is cut off or damaged, and ends after frame {}: {}", latest_->number,
                 first_complaint(log));
  }
  // An AVI also counts the frames that only repeat another, so its end is judged by the time.
  if (facts_.frames &&
      frames_in(latest_->time, facts_.frame_rate) + 2.5 < static_cast<double>(*facts_.frames)) {
    fail_invalid("the video is cut off, and ends after frame {} of {}", latest_->number,
                 *facts_.frames);
  }
}

}  // namespace tachy
