#include "pictures/resampler.hpp"

#include <algorithm>
#include <cstring>
#include <type_traits>

#include "pictures/pixels.hpp"
#include "pictures/widest_vectors.hpp"

namespace tachy {
namespace {

/// Taps are taken two at a time, which halves the passes, and is all that a plain bilinear has.
/// `pass(tap, is_first, is_last)` gets the flags as types, so that its loop has no branch. That
/// makes four copies of it, so whatever needs no flag belongs in `load(tap)`, which comes before.
template <class Load, class Pass>
void for_pairs_of_taps(std::int64_t count, const Load& load, const Pass& pass) {
  for (std::int64_t tap = 0; tap < count; tap += 2) {
    load(tap);
    const auto pass_as = [&](auto is_first) {
      if (tap + 2 < count) return pass(tap, is_first, std::false_type());
      pass(tap, is_first, std::true_type());
    };
    tap == 0 ? pass_as(std::true_type()) : pass_as(std::false_type());
  }
}

template <class Arithmetic>
class RowResampler {
 public:
  RowResampler(const Resampling& resampling, const Picture& picture, ResamplingScratch& scratch)
      : rows_(resampling.rows),
        columns_(resampling.columns),
        picture_(picture),
        scratch_(scratch),
        width_(std::ssize(columns_.first)),
        channels_(channels_of(resampling.colours)),
        to_grey_(channels_ == 1 && picture.format() != PixelFormat::grey),
        pixel_size_(to_grey_ ? 1 : bytes_per_pixel(picture.format())),
        bytes_(rgb_bytes(to_grey_ ? PixelFormat::grey : picture.format())) {
    if (resampling.colours == Colours::bgr) std::ranges::reverse(bytes_);
    std::ranges::fill(scratch.ring_rows, -1);
  }

  void write_row(std::int64_t y, const ResamplingTarget& target) {
    const std::int64_t height = std::ssize(rows_.first);
    for (std::int64_t channel = 0; channel < 3; ++channel) {
      planes_[channel] =
          target.origin + channel % channels_ * target.channel_stride + y * target.row_stride;
    }
    std::array<const std::int32_t*, 2> pair{};
    const auto load = [&](std::int64_t tap) {
      const std::int64_t needed = rows_.weights[(tap + 1) * height + y] == 0 ? 1 : 2;
#pragma GCC unroll 1
      for (std::int64_t row = 0; row < needed; ++row) {
        pair[row] = pair[1] = filtered_row(rows_.first[y] + tap + row);
      }
    };
    for_pairs_of_taps(rows_.count, load, [&](std::int64_t tap, auto is_first, auto is_last) {
      const std::int32_t upper_weight = rows_.weights[tap * height + y];
      const std::int32_t lower_weight = rows_.weights[(tap + 1) * height + y];
      const auto [upper, lower] = pair;
      const std::int64_t width = width_;
      for (std::int64_t channel = 0; channel < channels_; ++channel) {
        const std::int64_t plane = channel * width;
        std::int32_t* __restrict const accumulators = &scratch_.accumulators[plane];
        float* __restrict const out = planes_[channel];
        const std::int64_t stride = target.pixel_stride;
        const float mean = target.mean[channel];
        const float scale = target.scale[channel];
        for (std::int64_t x = 0; x < width; ++x) {
          const std::int32_t sum = (is_first ? 0 : accumulators[x]) +
                                   Arithmetic::term(upper_weight, upper[plane + x]) +
                                   Arithmetic::term(lower_weight, lower[plane + x]);
          if constexpr (is_last) {
            out[x * stride] = (static_cast<float>(Arithmetic::finish(sum)) - mean) * scale;
          } else {
            accumulators[x] = sum;
          }
        }
      }
    });
  }

 private:
  const std::int32_t* filtered_row(std::int64_t wanted) {
    const std::int64_t row = std::max<std::int64_t>(wanted, 0);
    const std::int64_t place = row % rows_.count;
    std::int32_t* const planes = &scratch_.ring[place * channels_ * width_];
    if (scratch_.ring_rows[place] != row) {
      scratch_.ring_rows[place] = row;
      load_row(std::min(row, picture_.height() - 1));
      filter_row(planes);
    }
    return planes;
  }

  void load_row(std::int64_t row) {
    const std::span<const std::uint8_t> pixels = picture_.row(row);
    next_row_ = picture_.row(std::min(row + 1, picture_.height() - 1)).data();
    if (!to_grey_) {
      std::ranges::copy(pixels, scratch_.source.begin());
    } else if (bytes_per_pixel(picture_.format()) == 3) {
      load_as_grey<3>(pixels);
    } else {
      load_as_grey<4>(pixels);
    }
  }

  template <std::size_t Size>
  void load_as_grey(std::span<const std::uint8_t> pixels) {
    std::uint8_t* __restrict const grey = scratch_.source.data();
    const auto load = [&](auto red) {
      for (std::size_t x = 0; x < pixels.size() / Size; ++x) {
        const std::uint8_t* const pixel = &pixels[x * Size];
        grey[x] = static_cast<std::uint8_t>(grey_of({pixel[red], pixel[1], pixel[2 - red]}));
      }
    };
    if (rgb_bytes(picture_.format())[0] == 0) return load(std::integral_constant<int, 0>());
    load(std::integral_constant<int, 2>());
  }

  /// Eight bytes hold both pixels of a pair. This loop leaves the memory idle, and neither a
  /// camera's frame nor the tensor is in the cache, so it also asks for the rows that come next.
  void fetch_pairs(std::int64_t tap) {
    constexpr std::int64_t block = 8;
    const std::int64_t width = width_;
    const std::int64_t size = pixel_size_;
    const std::int32_t* const first = columns_.first.data();
    const std::uint8_t* const source = &scratch_.source[tap * size];
    const std::uint8_t* const next_row = next_row_;
    const std::array<float*, 3> planes = planes_;
    std::uint64_t* const fetched = scratch_.fetched.data();
    const auto fetch = [&](std::int64_t x) {
      std::memcpy(&fetched[x], source + first[x] * size, 8);
    };

    std::int64_t x = 0;
    for (; x + block <= width; x += block) {
      __builtin_prefetch(next_row + first[x] * size);
      for (const float* plane : planes) __builtin_prefetch(plane + x, 1);
      for (std::int64_t step = 0; step < block; ++step) fetch(x + step);
    }
    for (; x < width; ++x) fetch(x);
  }

  void filter_row(std::int32_t* planes) {
    const std::int64_t width = width_;
    const std::int64_t size = pixel_size_;
    const std::uint64_t* const fetched = scratch_.fetched.data();
    const auto load = [&](std::int64_t tap) {
      fetch_pairs(tap);
      std::uint32_t* __restrict const lefts = scratch_.pairs.data();
      std::uint32_t* __restrict const rights = lefts + width;
      for (std::int64_t x = 0; x < width; ++x) {
        lefts[x] = static_cast<std::uint32_t>(fetched[x]);
        rights[x] = static_cast<std::uint32_t>(fetched[x] >> (8 * size));
      }
    };
    for_pairs_of_taps(columns_.count, load, [&](std::int64_t tap, auto is_first, auto is_last) {
      const std::uint32_t* __restrict const lefts = scratch_.pairs.data();
      const std::uint32_t* __restrict const rights = lefts + width;
      const std::int32_t* const left_weights = &columns_.weights[tap * width];
      const std::int32_t* const right_weights = left_weights + width;
      for (std::int64_t channel = 0; channel < channels_; ++channel) {
        std::int32_t* __restrict const accumulators = planes + channel * width;
        const int shift = 8 * bytes_[channel];
        for (std::int64_t x = 0; x < width; ++x) {
          const auto left = static_cast<std::int32_t>(lefts[x] >> shift & 0xFFU);
          const auto right = static_cast<std::int32_t>(rights[x] >> shift & 0xFFU);
          const std::int32_t sum =
              (is_first ? 0 : accumulators[x]) + left * left_weights[x] + right * right_weights[x];
          accumulators[x] = is_last ? Arithmetic::finish_row(sum) : sum;
        }
      }
    });
  }

  const ResamplingTaps& rows_;
  const ResamplingTaps& columns_;
  const Picture& picture_;
  ResamplingScratch& scratch_;
  std::int64_t width_;
  std::int64_t channels_;
  bool to_grey_;
  std::int64_t pixel_size_;
  std::array<int, 3> bytes_;        ///< Which byte of a loaded pixel each channel takes.
  std::array<float*, 3> planes_{};  ///< Of the output row at hand.
  const std::uint8_t* next_row_ = nullptr;
};

}  // namespace

void ResamplingScratch::reserve(const Resampling& resampling, const Picture& picture) {
  const std::size_t width = resampling.columns.first.size();
  const auto depth = static_cast<std::size_t>(resampling.rows.count);
  source.resize(static_cast<std::size_t>(4 * (picture.width() + resampling.columns.count)));
  fetched.resize(width);
  pairs.resize(2 * width);
  ring.resize(depth * 3 * width);
  ring_rows.resize(depth);
  accumulators.resize(3 * width);
}

void resample_rows(const Resampling& resampling, const Picture& picture,
                   const ResamplingTarget& target, std::int64_t begin, std::int64_t end,
                   ResamplingScratch& scratch) {
  const auto resample = [&]<class Arithmetic>(Arithmetic) {
    on_widest_vectors([&] {
      RowResampler<Arithmetic> resampler(resampling, picture, scratch);
      for (std::int64_t y = begin; y < end; ++y) resampler.write_row(y, target);
    });
  };
  if (resampling.interpolation == Interpolation::opencv_linear) {
    resample(OpenCvArithmetic());
  } else {
    resample(PillowArithmetic());
  }
}

}  // namespace tachy
