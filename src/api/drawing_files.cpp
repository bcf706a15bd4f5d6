#include "api/drawing_files.hpp"

#include "base/error.hpp"

namespace tachy {
namespace {

const char* drawing_extension(const std::string& source) {
  if (kind_of_file(source) == FileKind::video) return ".mp4";
  return extension_of(source).starts_with(".j") ? ".jpg" : ".png";
}

FileKind kind_of_drawing(const std::filesystem::path& place, const DataListing& listing) {
  const FileKind first = kind_of_file(listing.items.front().path);
  if (first == FileKind::tensors)
    fail_invalid("--draw needs pictures, but the data is NumPy files");
  const FileKind named = kind_of_file(place);
  if (named == FileKind::video && first != FileKind::video) {
    fail_invalid("{}: only a video is drawn as a video; name a folder, or a PNG or JPEG file",
                 place.string());
  }
  if ((named == FileKind::picture || extension_of(place) == ".gif") && first == FileKind::video) {
    fail_invalid("{}: a video is drawn as a video; name a folder, or a file such as out.mp4",
                 place.string());
  }
  return named == FileKind::video ? named : FileKind::picture;
}

}  // namespace

DrawingFiles::DrawingFiles(const std::filesystem::path& place, const DataListing& listing)
    : files_(place, kind_of_drawing(place, listing), listing) {
  for (ResultNames names; const DataItem& item : listing.items) {
    const std::filesystem::path path =
        files_.place_of(names.next(item.path) + drawing_extension(item.path));
    if (kind_of_file(path) == FileKind::video) {
      check_video_destination(path);
    } else {
      check_drawing_destination(path);
    }
  }
}

void DrawingFiles::add(const Sample& sample, const std::string& name, const Picture& drawing) {
  if (!sample.frame || sample.frame->number == 0) {
    finish();
    const std::filesystem::path path = files_.next(name + drawing_extension(sample.item->path));
    if (!sample.frame) {
      write_drawing(path, drawing);
      return;
    }
    video_.emplace(path, sample.transform.picture, sample.frame->frame_rate);
  }
  TACHY_ASSERT(video_);
  video_->add(drawing);
}

void DrawingFiles::finish() {
  if (video_) video_->finish();
  video_.reset();
}

}  // namespace tachy
