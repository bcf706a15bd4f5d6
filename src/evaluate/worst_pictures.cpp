#include "evaluate/worst_pictures.hpp"

#include <algorithm>
#include <utility>

#include "pictures/formats/formats.hpp"
#include "pictures/pixels.hpp"
#include "pictures/resampler.hpp"

namespace tachy {
namespace {

constexpr std::size_t most_worst_pictures = 12;

}  // namespace

bool WorstPictures::would_keep(double badness) const {
  return badness > (pictures_.size() < most_worst_pictures ? 0 : pictures_.back().badness);
}

void WorstPictures::add(WorstPicture picture) {
  const auto place =
      std::ranges::upper_bound(pictures_, picture.badness, std::greater(), &WorstPicture::badness);
  pictures_.insert(place, std::move(picture));
  if (pictures_.size() > most_worst_pictures) pictures_.pop_back();
}

std::vector<std::uint8_t> thumbnail_of(const Picture& picture) {
  constexpr std::int64_t most = 640;
  const std::int64_t longest = std::max(picture.width(), picture.height());
  if (longest <= most) return encode_jpeg(picture);
  const auto shrunk = [&](std::int64_t side) {
    return std::max<std::int64_t>(1, side * most / longest);
  };
  const auto taps = [&](std::int64_t side) {
    return resampling_taps({side, shrunk(side), 0, shrunk(side)}, Interpolation::bilinear,
                           /*shrinks=*/true);
  };
  const Resampling resampling{taps(picture.height()), taps(picture.width())};
  Pixels pixels(PixelFormat::rgb, shrunk(picture.width()), shrunk(picture.height()));
  std::vector<float> values(pixels.bytes().size());
  ResamplingScratch scratch;
  scratch.reserve(resampling, picture);
  resample_rows(resampling, picture, {values.data(), 1, 3 * pixels.width(), 3, {}, {1, 1, 1}}, 0,
                pixels.height(), scratch);
  std::ranges::transform(values, pixels.bytes().begin(),
                         [](float value) { return static_cast<std::uint8_t>(value); });
  return encode_jpeg(std::move(pixels).finish());
}

}  // namespace tachy
