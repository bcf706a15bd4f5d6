#include "tasks/masks.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/arithmetic.hpp"
#include "ops/compose.hpp"
#include "pictures/widest_vectors.hpp"
#include "tasks/head.hpp"

namespace tachy {
namespace {

constexpr std::int64_t flags_per_word = 64;

/// Gathers flags of 0 or 1 into bits, eight with each multiplication.
std::uint64_t word_of_flags(const std::uint8_t* flags) {
  static_assert(std::endian::native == std::endian::little);
  std::uint64_t word = 0;
#pragma GCC unroll 8
  for (int first = 0; first < flags_per_word; first += 8) {
    std::uint64_t eight = 0;
    std::memcpy(&eight, flags + first, sizeof eight);
    word |= eight * 0x0102040810204080U >> 56U << first;
  }
  return word;
}

/// `flags` fill whole words, and end in a 0. The first is the pixel `left`.
void add_runs(std::span<const std::uint8_t> flags, std::int64_t y, std::int64_t left, Mask& mask) {
  std::uint64_t carry = 0;
  for (std::int64_t first = 0; first < std::ssize(flags); first += flags_per_word) {
    const std::uint64_t word = word_of_flags(&flags[first]);
    const std::int64_t origin = y * mask.size.width + left + first;
    for (std::uint64_t changes = word ^ (word << 1U | carry); changes != 0;
         changes &= changes - 1) {
      mask.add_edge(origin + std::countr_zero(changes));
    }
    carry = word >> 63U;
  }
}

}  // namespace

MaskDecoder::MaskDecoder(const Tensor& prototypes, const LetterboxTransform& transform)
    : prototypes_(ops::converted(prototypes, DataType::float32)),
      cells_{prototypes.shape()[2], prototypes.shape()[3]},
      transform_(transform),
      upsampling_(cells_, transform) {}

Mask MaskDecoder::mask(std::span<const float> coefficients, const Box& box) {
  Mask result;
  on_widest_vectors([&] { result = decode(coefficients, box); });
  return result;
}

Mask MaskDecoder::decode(std::span<const float> coefficients, const Box& box) {
  const auto& [down, across] = upsampling_;
  const Range ys = pixels_between(box.top, box.bottom, {down.begin, down.end});
  const Range xs = pixels_between(box.left, box.right, {across.begin, across.end});
  Mask mask{transform_.picture};
  if (ys.size() <= 0 || xs.size() <= 0) return mask;
  const auto cells_under = [](const AxisUpsampling& axis, Range pixels) {
    return Range{axis.pixels[pixels.begin].first,
                 axis.pixels[pixels.end - 1].first + AxisUpsampling::taps};
  };
  const Range rows = cells_under(down, ys);
  const Range columns = cells_under(across, xs);
  sum_prototypes(coefficients, rows, columns);

  const std::int64_t width = xs.size();
  widened_.resize(static_cast<std::size_t>(rows.size() * width));
  for (std::int64_t y = 0; y < rows.size(); ++y) {
    for (std::int64_t x = 0; x < width; ++x) {
      const AxisUpsampling::Pixel& taps = across.pixels[xs.begin + x];
      const float* const sums = &sums_[y * columns.size() + taps.first - columns.begin];
      widened_[y * width + x] = taps.weigh(sums[0], sums[1], sums[2]);
    }
  }

  row_.assign(static_cast<std::size_t>(round_up(width + 1, flags_per_word)), 0);
  std::uint8_t* __restrict const flags = row_.data();
  for (std::int64_t y = ys.begin; y < ys.end; ++y) {
    const AxisUpsampling::Pixel taps = down.pixels[y];
    const float* const sums = &widened_[(taps.first - rows.begin) * width];
    for (std::int64_t x = 0; x < width; ++x) {
      flags[x] = taps.weigh(sums[x], sums[width + x], sums[2 * width + x]) > 0 ? 1 : 0;
    }
    add_runs({flags, row_.size()}, y, xs.begin, mask);
  }
  return mask;
}

Mask MaskDecoder::coarse_mask(std::span<const float> coefficients, const Box& box) {
  const auto under = [](float from, float to, std::int64_t cells, std::int64_t side) {
    const float gain = static_cast<float>(cells) / static_cast<float>(side);
    return pixels_between(from * gain, to * gain, {0, cells});
  };
  const Range rows = under(box.top, box.bottom, cells_.height, transform_.input.height);
  const Range columns = under(box.left, box.right, cells_.width, transform_.input.width);
  Mask mask{cells_};
  if (rows.size() <= 0 || columns.size() <= 0) return mask;
  sum_prototypes(coefficients, rows, columns);
  auto sum = sums_.begin();
  for (std::int64_t y = rows.begin; y < rows.end; ++y) {
    for (std::int64_t x = columns.begin; x < columns.end; ++x) {
      if (*sum++ > 0) mask.add_run(y, x, x + 1);
    }
  }
  return mask;
}

MaskDecoder::Range MaskDecoder::pixels_between(float from, float to, Range limits) {
  const auto next_pixel = [&](double place) {
    return std::llround(std::clamp(std::ceil(place), static_cast<double>(limits.begin),
                                   static_cast<double>(limits.end)));
  };
  return {next_pixel(from), next_pixel(to)};
}

void MaskDecoder::sum_prototypes(std::span<const float> coefficients, Range rows, Range columns) {
  const std::int64_t inside = std::min(columns.end, cells_.width) - columns.begin;
  sums_.assign(static_cast<std::size_t>(rows.size() * columns.size()), 0);
  const float* plane = prototypes_.values<float>().data() + columns.begin;
  for (const float coefficient : coefficients) {
    for (std::int64_t y = rows.begin; y < rows.end; ++y) {
      const float* const cells = plane + std::min(y, cells_.height - 1) * cells_.width;
      float* const sums = &sums_[(y - rows.begin) * columns.size()];
      for (std::int64_t x = 0; x < inside; ++x) sums[x] += coefficient * cells[x];
    }
    plane += cells_.height * cells_.width;
  }
  for (auto row = sums_.begin(); row != sums_.end(); row += columns.size()) {
    std::fill(row + inside, row + columns.size(), row[inside - 1]);
  }
  int are_finite = 1;  // No branch, so that the loop runs in vectors.
  for (const float sum : sums_)
    are_finite &= static_cast<int>(std::abs(sum) <= std::numeric_limits<float>::max());
  if (are_finite == 0) fail_nan();
}

}  // namespace tachy
