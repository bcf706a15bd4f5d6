#include "video/ffmpeg.hpp"

#include <utility>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/text.hpp"

namespace tachy {
namespace {

using nlohmann::json;

[[noreturn]] void fail_without_ffmpeg(std::string_view program) {
  fail_unsupported(
      "videos need FFmpeg, but there is no '{}' in PATH; install it, as with 'apt install ffmpeg'",
      program);
}

bool has_fps_mode(const json& probed) {
  for (const json& library : probed.value("library_versions", json::array())) {
    if (library.value("name", "") != "libavformat") continue;
    return std::pair(library.value("major", 0), library.value("minor", 0)) >= std::pair(59, 27);
  }
  return true;
}

std::string frame_rate_of(const json& stream) {
  for (const char* key : {"avg_frame_rate", "r_frame_rate"}) {
    if (std::string rate = stream.value(key, "0/0"); !rate.starts_with('0')) return rate;
  }
  return "25";
}

}  // namespace

std::string ffmpeg_path(const std::filesystem::path& path) { return "file:" + path.string(); }

std::string first_complaint(std::string_view log) {
  std::string_view line = log.substr(0, log.find('\n'));
  while (line.starts_with('[') && line.find("] ") != std::string_view::npos) {
    line.remove_prefix(line.find("] ") + 2);
  }
  if (line.starts_with("file:") && line.rfind(": ") != std::string_view::npos) {
    line.remove_prefix(line.rfind(": ") + 2);
  }
  return line.empty() ? "it stopped without a message" : std::string(trim(line));
}

Process start_ffmpeg(const std::vector<std::string>& arguments,
                     std::initializer_list<int> descriptors) {
  std::vector<std::string> words{"ffmpeg", "-nostdin", "-loglevel", "error"};
  words.insert(words.end(), arguments.begin(), arguments.end());
  std::optional<Process> process = Process::start(words, descriptors);
  if (!process) fail_without_ffmpeg("ffmpeg");
  return std::move(*process);
}

VideoFacts probe_video(const std::filesystem::path& path) {
  const std::string entries =
      "stream=avg_frame_rate,r_frame_rate,duration,nb_frames:format=format_name,duration:"
      "format_tags=comment";
  // A playlist may hide behind any extension, and must not reach the network.
  const std::optional<ProcessResult> result = run_process(
      {"ffprobe", "-loglevel", "error", "-protocol_whitelist", "file", "-select_streams", "V:0",
       "-show_library_versions", "-show_entries", entries, "-of", "json", ffmpeg_path(path)});
  if (!result) fail_without_ffmpeg("ffprobe");
  const json probed = json::parse(result->output, nullptr, /*allow_exceptions=*/false);
  if (!result->succeeded || !probed.is_object()) {
    const std::string cause = first_complaint(result->errors);
    if (cause.starts_with("moov atom")) {
      fail_invalid("the video is cut off, or is no MP4: it lacks its index (the moov atom)");
    }
    fail_invalid("FFmpeg cannot read it as a video: {}", cause);
  }
  const json streams = probed.value("streams", json::array());
  if (streams.empty()) fail_invalid("the file holds no video stream");
  const json& stream = streams.front();
  const json container = probed.value("format", json::object());

  VideoFacts facts{
      .frame_rate = frame_rate_of(stream),
      .duration = number_in<double>(stream.value("duration", container.value("duration", ""))),
      .has_fps_mode = has_fps_mode(probed)};
  const std::string format = container.value("format_name", "");
  facts.is_stream = format == "mpegts" || format == "h264" || format == "hevc";
  if (format == "avi") {
    facts.frames = number_in<std::int64_t>(stream.value("nb_frames", ""));
  }
  // Containers differ in the case of the tag's name.
  for (const json& value : container.value("tags", json::object())) facts.comment = value;
  return facts;
}

}  // namespace tachy
