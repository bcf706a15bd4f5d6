#include "base/file_content.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include <fcntl.h>
#include <unistd.h>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/text.hpp"

namespace tachy {
namespace {

struct Signature {
  FileContent content;
  std::string_view name;
  std::string_view start;  ///< Of the file, once it is `condensed`.
};

constexpr auto signatures = std::to_array<Signature>({
    {FileContent::engine, "a Tachy engine", "\x89TACHY"},
    {FileContent::tactics, "a tactics file", "tachy-tactics"},
    {FileContent::calibration, "a calibration file", "tachy-calibration"},
    {FileContent::device_sheet, "a device sheet", "schema_version=1title="},
    {FileContent::tensors, "a NumPy file", "\x93NUMPY"},
    {FileContent::tensors, "a NumPy file", "PK\5\6"},  // an archive of no arrays
    {FileContent::picture, "a picture", "\x89PNG"},
    {FileContent::picture, "a picture", "\xFF\xD8"},
    // The head of every release's page, so that nobody's own web page passes for one.
    {FileContent::page, "an HTML page of Tachy's",
     R"(<!DOCTYPEhtml><htmllang="en"><head><metacharset="utf-8">)"
     R"(<metaname="viewport"content="width=device-width,initial-scale=1">)"
     R"(<metahttp-equiv="Content-Security-Policy"content="default-src'none';)"
     R"(style-src'unsafe-inline';script-src'unsafe-inline')"},
    {FileContent::trace, "a trace", R"({"traceEvents")"},
    {FileContent::detections, "a list of detections", R"([{"image_id")"},
    {FileContent::detections, "a list of detections", "[]"},
    {FileContent::trtexec_layers, "a list of layers", R"({"Layers")"},
    {FileContent::trtexec_times, "a list of times", R"([{"startEnqMs")"},
    {FileContent::trtexec_profile, "a profile", R"([{"count")"},
    {FileContent::trtexec_outputs, "a list of outputs", R"([{"name")"},
    {FileContent::onnx_data, "the weights of an export", onnx_data_signature},
    {FileContent::tensorrt_cache, "a TensorRT calibration cache", "TRT-"},
});

/// Without what an editor may have added: blanks and comments.
std::string condensed(std::string_view text) {
  std::string rest;
  bool is_comment = false;
  for (const char character : text) {
    is_comment = character == '#' || (is_comment && character != '\n');
    if (!is_comment && character != ' ' && character != '\t' && character != '\n')
      rest += character;
  }
  return rest;
}

/// PyTorch's and Keras's checkpoints are zip archives too, so the first member's name decides.
bool is_archive_of_arrays(std::string_view head) {
  constexpr std::size_t length_at = 26;
  constexpr std::size_t name_at = 30;
  if (!head.starts_with("PK\3\4") || head.size() < name_at) return false;
  const auto byte = [&](std::size_t at) {
    return std::size_t{static_cast<std::uint8_t>(head[at])};
  };
  return head.substr(name_at, byte(length_at) + 256 * byte(length_at + 1)).ends_with(".npy");
}

/// An ONNX model starts with its IR version and its producer, and then comes the producer's
/// version.
bool is_onnx_export(std::string_view head) {
  return head.starts_with('\x08') && head.size() > 2 &&
         head.substr(2).starts_with(fmt::format("\x12\x05{}\x1A", onnx_producer));
}

std::string_view phrase_for(FileContent content) {
  if (content == FileContent::onnx_export) return "an ONNX export of Tachy's";
  if (content == FileContent::tidl_config) return "a TIDL config of Tachy's";
  const auto* found = std::ranges::find(signatures, content, &Signature::content);
  return found == signatures.end() ? "a file of another kind" : found->name;
}

}  // namespace

FileContent content_of(int descriptor) {
  std::string head(std::size_t{64} << 10U, '\0');
  const ssize_t length = ::pread(descriptor, head.data(), head.size(), 0);
  head.resize(static_cast<std::size_t>(std::max<ssize_t>(length, 0)));
  if (is_archive_of_arrays(head)) return FileContent::tensors;
  if (is_onnx_export(head)) return FileContent::onnx_export;
  if (head.starts_with(tidl_config_signature)) return FileContent::tidl_config;
  const std::string start = condensed(text_start(head));
  for (const Signature& signature : signatures) {
    if (start.starts_with(signature.start)) return signature.content;
  }
  // People write sheets too, with their keys in any order.
  return start.find("[[peaks]]") != std::string::npos ? FileContent::device_sheet
                                                      : FileContent::other;
}

void check_replaceable(const std::filesystem::path& path, FileContent replacement) {
  std::error_code missing;
  if (!is_regular_file(path, missing) || is_empty(path, missing)) return;
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  const FileContent present = content_of(file.get());
  if (present == replacement) return;
  fail_invalid("{}: {} would replace {}; choose another name, or remove the file first",
               path.string(), phrase_for(replacement), phrase_for(present));
}

}  // namespace tachy
