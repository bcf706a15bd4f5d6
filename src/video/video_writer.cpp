#include "video/video_writer.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

#include <sys/socket.h>

#include "base/error.hpp"
#include "pictures/picture_file.hpp"

namespace tachy {
namespace {

/// The file's comment, by which a later run knows its own drawings.
constexpr std::string_view video_mark = "Drawn by Tachy";

bool is_marked(const std::filesystem::path& path) {
  try {
    return probe_video(path).comment == video_mark;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::invalid_input) throw;
    return false;
  }
}

}  // namespace

void check_video_destination(const std::filesystem::path& path) {
  constexpr auto containers =
      std::to_array<std::string_view>({".mp4", ".mov", ".mkv", ".webm", ".avi"});
  if (std::ranges::count(containers, extension_of(path)) == 0) {
    fail_invalid("{}: expected a video's name to end in .mp4, .mov, .mkv, .webm or .avi",
                 path.string());
  }
  std::error_code missing;
  if (is_regular_file(path, missing) && !is_empty(path, missing) && !is_marked(path)) {
    fail_invalid(
        "{}: a drawing would replace a file that is not marked as one of Tachy's; choose another "
        "place, or remove the file first",
        path.string());
  }
  const AtomicFile trial(path);  // Never committed, so it leaves nothing behind.
}

VideoWriter::VideoWriter(std::filesystem::path path, Extent size, const std::string& frame_rate)
    : path_(std::move(path)), size_(size) {
  check_video_destination(path_);
  Channel channel = Channel::open();
  input_.emplace(std::move(channel.ours));
  // Every player takes yuv420p, which needs even sides. Each encoder takes those of the options
  // for speed and quality that it knows.
  encoder_.emplace(start_ffmpeg({"-f",
                                 "rawvideo",
                                 "-pixel_format",
                                 "rgb24",
                                 "-video_size",
                                 fmt::format("{}x{}", size.width, size.height),
                                 "-framerate",
                                 frame_rate,
                                 "-i",
                                 "pipe:0",
                                 "-vf",
                                 "pad=ceil(iw/2)*2:ceil(ih/2)*2",
                                 "-pix_fmt",
                                 "yuv420p",
                                 "-colorspace",
                                 "smpte170m",
                                 "-preset",
                                 "veryfast",
                                 "-deadline",
                                 "realtime",
                                 "-cpu-used",
                                 "6",
                                 "-crf",
                                 "20",
                                 "-q:v",
                                 "3",
                                 "-metadata",
                                 fmt::format("comment={}", video_mark),
                                 "-y",
                                 ffmpeg_path(path_)},
                                {channel.theirs.get(), -1, log_.descriptor()}));
}

VideoWriter::~VideoWriter() { close(); }

void VideoWriter::add(const Picture& frame) {
  TACHY_ASSERT(input_ && frame.format() == PixelFormat::rgb);
  TACHY_ASSERT((size_ == Extent{frame.height(), frame.width()}));
  std::span rest(frame.row(0).data(), frame.row(0).size() * size_.height);
  while (!rest.empty()) {
    const ssize_t sent = ::send(input_->get(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) {
      close();
      fail_writing();
    }
    rest = rest.subspan(static_cast<std::size_t>(std::max<ssize_t>(sent, 0)));
  }
}

void VideoWriter::finish() {
  // Older versions of FFmpeg report a full disk, and still succeed.
  if (!close() || !log_.text().empty()) fail_writing();
}

bool VideoWriter::close() {
  if (input_) ::shutdown(input_->get(), SHUT_WR);  // A forked process may hold a copy.
  input_.reset();
  return encoder_ && encoder_->wait();
}

void VideoWriter::fail_writing() const {
  fail_invalid("{}: FFmpeg cannot write the video: {}", path_.string(),
               first_complaint(log_.text()));
}

}  // namespace tachy
