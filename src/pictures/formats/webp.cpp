#include <memory>
#include <string_view>
#include <utility>

#include <webp/decode.h>
#include <webp/demux.h>

#include "base/error.hpp"
#include "pictures/formats/formats.hpp"
#include "pictures/pixels.hpp"

namespace tachy {
namespace {

FileBytes exif_of_webp(FileBytes file) {
  const WebPData data{file.data(), file.size()};
  const std::unique_ptr<WebPDemuxer, void (*)(WebPDemuxer*)> chunks(WebPDemux(&data),
                                                                    WebPDemuxDelete);
  WebPChunkIterator found;
  if (!chunks || WebPDemuxGetChunk(chunks.get(), "EXIF", 1, &found) == 0) return {};
  const FileBytes exif(found.chunk.bytes, found.chunk.size);
  WebPDemuxReleaseChunkIterator(&found);
  // Some writers keep the heading that it has in a JPEG.
  constexpr std::size_t heading = 6;
  return exif.size() > heading && exif[0] == 'E' ? exif.subspan(heading) : exif;
}

}  // namespace

Picture decode_webp(FileBytes file) {
  WebPBitstreamFeatures features;
  if (WebPGetFeatures(file.data(), file.size(), &features) != VP8_STATUS_OK) {
    fail_invalid("the WebP is truncated or damaged");
  }
  if (features.has_animation != 0) fail_unsupported("the WebP is animated; convert it to a video");
  Pixels pixels(PixelFormat::rgb, features.width, features.height);
  if (WebPDecodeRGBInto(file.data(), file.size(), pixels.at(0, 0), pixels.bytes().size(),
                        3 * features.width) == nullptr) {
    fail_invalid("the WebP is truncated or damaged");
  }
  return turn_upright(std::move(pixels).finish(), exif_of_webp(file));
}

}  // namespace tachy
