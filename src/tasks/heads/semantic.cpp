// A map of the input at any resolution: a score for each class, with the channels first or last;
// one score, which is that of the second of two classes; or the number of a class.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <map>
#include <utility>

#include "base/error.hpp"
#include "ops/compose.hpp"
#include "tasks/head.hpp"
#include "tasks/upsampling.hpp"

namespace tachy {
namespace {

std::optional<OutputFormat> match_semantic(const HeadQuery& query) {
  const Shape& shape = query.shape();
  const Extent input = query.input;
  // Strides round the sides.
  const auto has_sides_at = [&](std::size_t axis) {
    return shape[axis] > 1 && shape[axis + 1] > 1 &&
           std::abs(shape[axis] * input.width - shape[axis + 1] * input.height) <=
               std::max(input.width, input.height);
  };
  if (shape.size() != 3 && shape.size() != 4) return std::nullopt;
  const bool channels_last =
      shape.size() == 3 || !has_sides_at(2) ||
      (has_sides_at(1) && shape[1] != shape[3] && shape[3] == query.named_classes());
  const std::int64_t channels = shape.size() == 3 ? 1 : shape[channels_last ? 3 : 1];
  if (channels == 0 || (channels_last && !has_sides_at(1))) return std::nullopt;
  return OutputFormat{.task = ModelTask::semantic,
                      .classes = channels > 1 ? channels : query.named_classes(),
                      .channels_last = channels_last};
}

struct ScoreMap {
  explicit ScoreMap(const HeadInput& input)
      : tensor(ops::converted(input.outputs[input.format.output], DataType::float32)),
        values(tensor.values<float>()) {
    const bool is_last = input.format.channels_last;
    cells = {tensor.shape()[is_last ? 1 : 2], tensor.shape()[is_last ? 2 : 3]};
    channels = std::ssize(values) / (cells.height * cells.width);
    cell_stride = is_last ? channels : 1;
    channel_stride = is_last ? 1 : cells.height * cells.width;
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) fail_nan();
  }

  /// Rows below the last repeat it.
  [[nodiscard]] const float* row(std::int64_t channel, std::int64_t y) const {
    return &values[channel * channel_stride +
                   std::min(y, cells.height - 1) * cells.width * cell_stride];
  }

  Tensor tensor;
  std::span<const float> values;
  Extent cells;
  std::int64_t channels;
  std::int64_t cell_stride;
  std::int64_t channel_stride;
};

/// Gathers the rows of a picture's classes into a mask for each.
class ClassMasks {
 public:
  explicit ClassMasks(Extent size) : size_(size) {}

  /// `classes` start at the pixel `left`.
  void add_row(std::int64_t y, std::int64_t left, std::span<const std::int64_t> classes) {
    for (auto run = classes.begin(); run != classes.end();) {
      const auto end =
          std::find_if(run, classes.end(), [&](std::int64_t id) { return id != *run; });
      masks_.try_emplace(*run, Mask{size_})
          .first->second.add_run(y, left + (run - classes.begin()), left + (end - classes.begin()));
      run = end;
    }
  }

  TaskResult finish(const HeadInput& input) && {
    std::vector<std::pair<std::int64_t, std::int64_t>> by_area;
    for (const auto& [id, mask] : masks_) {
      if (const std::int64_t named = input.format.classes; named != 0 && id >= named) {
        fail_invalid("there are {} names, but the model gives class {}", named, id);
      }
      if (input.limits.wants(id)) by_area.emplace_back(-area_of(mask), id);
    }
    std::ranges::sort(by_area);
    TaskResult result;
    for (const auto& [negated_area, id] : by_area) {
      const double share =
          static_cast<double>(-negated_area) / static_cast<double>(size_.height * size_.width);
      result.predictions.push_back({.class_id = id, .score = static_cast<float>(share)});
      result.masks.push_back(std::move(masks_[id]));
    }
    return result;
  }

 private:
  Extent size_;
  std::map<std::int64_t, Mask> masks_;
};

/// For each pixel of the picture that lies in the input, the cell that PyTorch's "nearest" takes.
struct NearestCells {
  NearestCells(std::int64_t cells, std::int64_t input, std::int64_t corner, std::int64_t resized,
               std::int64_t picture) {
    for (std::int64_t pixel = 0; pixel < picture; ++pixel) {
      const std::int64_t place = corner + pixel * resized / picture;
      begin += place < 0 ? 1 : 0;
      if (place >= 0 && place < input) taken.push_back(place * cells / input);
    }
  }

  std::int64_t begin = 0;
  std::vector<std::int64_t> taken;
};

void add_class_numbers(const ScoreMap& map, const HeadInput& input, ClassMasks& masks) {
  const auto is_black_or_white = [](float value) { return value == 0 || value == 255; };
  const std::int64_t step =
      input.format.classes <= 2 && std::ranges::all_of(map.values, is_black_or_white) ? 255 : 1;
  const LetterboxTransform& at = input.transform;
  const NearestCells rows(map.cells.height, at.input.height, at.top, at.resized.height,
                          at.picture.height);
  const NearestCells columns(map.cells.width, at.input.width, at.left, at.resized.width,
                             at.picture.width);
  std::vector<std::int64_t> classes(columns.taken.size());
  for (std::int64_t y = rows.begin; const std::int64_t cell_row : rows.taken) {
    const float* const row = map.row(0, cell_row);
    std::ranges::transform(columns.taken, classes.begin(), [&](std::int64_t cell) {
      return static_cast<std::int64_t>(row[cell]) / step;
    });
    masks.add_row(y++, columns.begin, classes);
  }
}

/// One row of the picture, interpolated downwards but still at the map's width. A lone channel is
/// held against a first one that is `threshold` throughout.
class ScoreRow {
 public:
  ScoreRow(const ScoreMap& map, float threshold)
      : map_(map),
        first_(map.channels == 1 ? 1 : 0),
        width_(map.cells.width + AxisUpsampling::taps - 1),
        scores_(static_cast<std::size_t>((first_ + map.channels) * width_), threshold),
        best_(static_cast<std::size_t>(width_)) {}

  void load(AxisUpsampling::Pixel taps) {
    highest_.assign(best_.size(),
                    first_ == 1 ? scores_.front() : -std::numeric_limits<float>::infinity());
    std::ranges::fill(best_, 0);
    for (std::int64_t channel = 0; channel < map_.channels; ++channel) {
      const std::array rows{map_.row(channel, taps.first), map_.row(channel, taps.first + 1),
                            map_.row(channel, taps.first + 2)};
      float* const scores = &scores_[(first_ + channel) * width_];
      for (std::int64_t x = 0, at = 0; x < map_.cells.width; ++x, at += map_.cell_stride) {
        scores[x] = taps.weigh(rows[0][at], rows[1][at], rows[2][at]);
      }
      std::fill(scores + map_.cells.width, scores + width_, scores[map_.cells.width - 1]);
      const auto id = static_cast<std::int32_t>(first_ + channel);
      for (std::size_t x = 0; x < best_.size(); ++x) {
        best_[x] = scores[x] > highest_[x] ? id : best_[x];
        highest_[x] = std::max(highest_[x], scores[x]);
      }
    }
  }

  /// Where the cells agree, so does any mean of them.
  [[nodiscard]] std::int64_t class_at(const AxisUpsampling::Pixel& taps) const {
    const std::int32_t* const best = &best_[taps.first];
    if (best[0] == best[1] && best[0] == best[2]) return best[0];
    std::int64_t winner = 0;
    float highest = -std::numeric_limits<float>::infinity();
    for (std::int64_t id = 0; id < first_ + map_.channels; ++id) {
      const float* const scores = &scores_[id * width_ + taps.first];
      if (const float score = taps.weigh(scores[0], scores[1], scores[2]); score > highest) {
        highest = score;
        winner = id;
      }
    }
    return winner;
  }

 private:
  const ScoreMap& map_;
  std::int64_t first_;
  std::int64_t width_;
  std::vector<float> scores_;
  std::vector<float> highest_;
  std::vector<std::int32_t> best_;
};

void add_best_classes(const ScoreMap& map, float threshold, const LetterboxTransform& transform,
                      ClassMasks& masks) {
  const auto [rows, columns] = Upsampling(map.cells, transform);
  ScoreRow scores(map, threshold);
  const auto pixels = std::span(columns.pixels).subspan(columns.begin, columns.end - columns.begin);
  std::vector<std::int64_t> classes(pixels.size());
  for (std::int64_t y = rows.begin; y < rows.end; ++y) {
    scores.load(rows.pixels[y]);
    std::ranges::transform(pixels, classes.begin(), [&](const AxisUpsampling::Pixel& taps) {
      return scores.class_at(taps);
    });
    masks.add_row(y, columns.begin, classes);
  }
}

bool holds_class_numbers(const ScoreMap& map, const Postprocessing& settings) {
  const auto is_class = [](float value) {
    return value >= 0 && value < 1 << 24 && value == std::floor(value);
  };
  return map.channels == 1 && !settings.gives_logit && !settings.gives_probability &&
         std::ranges::all_of(map.values, is_class);
}

/// Above it, a lone channel gives the second class. It follows from the graph alone, so that all
/// pictures are read alike.
float threshold_of(const ScoreMap& map, const HeadInput& input) {
  if (map.channels != 1) return 0;
  if (input.format.classes > 2 || !is_floating(input.outputs[input.format.output].type())) {
    fail_layout("the map holds values that are no numbers of classes");
  }
  if (input.settings.gives_logit) return 0;
  // A cubic resize overshoots.
  const float reach = input.settings.gives_probability ? 1 : 0.5F + score_rounding;
  for (const float value : map.values) {
    if (std::abs(value - 0.5F) <= reach) continue;
    fail_invalid(
        "the map holds {}, which is no probability, and the model does not end in a layer that "
        "gives logits; --task none gives the tensors",
        value);
  }
  return 0.5F;
}

TaskResult predict_semantic(const HeadInput& input) {
  if (input.limits.masks == MaskResolution::none) return {};
  if (input.transform.input == Extent{}) fail_invalid("a semantic model's input must be a picture");
  const ScoreMap map(input);
  ClassMasks masks(input.transform.picture);
  if (holds_class_numbers(map, input.settings)) {
    add_class_numbers(map, input, masks);
  } else {
    add_best_classes(map, threshold_of(map, input), input.transform, masks);
  }
  return std::move(masks).finish(input);
}

}  // namespace

constexpr HeadReader semantic_head{.match = match_semantic, .predict = predict_semantic};

}  // namespace tachy
