// 1 x queries x 4 and 1 x queries x logits, as Transformers exports its detectors. DETR itself
// takes a softmax, whose last class is "no object". Deformable DETR and its successors take
// sigmoids, and a query may then be an object of several classes.
#include <algorithm>
#include <cmath>
#include <utility>

#include "base/exact_math.hpp"
#include "tasks/separate_outputs.hpp"

namespace tachy {
namespace {

template <class Visit>
void for_each_query(Tensor& joined, const Visit& visit) {
  const auto fields = static_cast<std::size_t>(joined.shape()[2]);
  const std::span<float> values = joined.mutable_values<float>();
  for (std::size_t at = 0; at < values.size(); at += fields)
    visit(values.subspan(at + 4, fields - 4));
}

/// Most queries find nothing. After a softmax they say so in their last logit, and before sigmoids
/// they have none above 0.
struct QueryCensus {
  explicit QueryCensus(Tensor& joined) : queries(joined.shape()[1]) {
    for_each_query(joined, [&](std::span<const float> logits) {
      const float highest = std::ranges::max(logits);
      with_last_high += logits.back() == highest && highest > 0 ? 1 : 0;
      with_none_high += highest < 0 && logits.back() != highest ? 1 : 0;
    });
  }

  [[nodiscard]] bool is_most(std::int64_t count) const {
    return queries >= fewest_cells && 2 * count > queries;
  }

  std::int64_t queries;
  std::int64_t with_last_high = 0;
  std::int64_t with_none_high = 0;
};

TaskResult predict_queries(const Tensor& joined, const HeadInput& input, bool every_class) {
  const BoxTable table(joined);
  PredictionLimits limits = input.limits;
  limits.every_class = every_class;
  BoxCandidates candidates = by_class_scores(table, input.format.classes, limits);
  expect_shares(table);
  const auto box_at = [&](std::int64_t row) {
    return table.centred_box(row, input.transform.input);
  };
  return predict_objects(table, std::move(candidates), box_at, input);
}

TaskResult predict_detr(const HeadInput& input) {
  Tensor joined = join_boxes_and_scores(input);
  if (const QueryCensus census(joined); census.is_most(census.with_none_high)) {
    fail_layout("most queries have no logit above 0, as with --head deformable-detr");
  }
  for_each_query(joined, [](std::span<float> logits) {
    const float highest = std::ranges::max(logits);
    double sum = 0;
    for (float& logit : logits) sum += logit = static_cast<float>(exact::exp(logit - highest));
    for (float& logit : logits) logit = static_cast<float>(logit / sum);
  });
  return predict_queries(joined, input, /*every_class=*/false);
}

TaskResult predict_deformable_detr(const HeadInput& input) {
  Tensor joined = join_boxes_and_scores(input);
  if (const QueryCensus census(joined);
      input.format.classes > 1 && census.is_most(census.with_last_high)) {
    fail_layout("most queries choose the last class, which is \"no object\" with --head detr");
  }
  for_each_query(joined, [](std::span<float> logits) {
    for (float& logit : logits) logit = static_cast<float>(1 / (1 + exact::exp(-logit)));
  });
  return predict_queries(joined, input, /*every_class=*/true);
}

}  // namespace

constexpr HeadReader detr_head{
    .fields =
        "an output of centre and size from 0 to 1; one of logits for a softmax, the last for no "
        "object",
    .match = [](const HeadQuery& query) { return match_boxes_and_scores(query, 1); },
    .predict = predict_detr};

constexpr HeadReader deformable_detr_head{
    .fields = "an output of centre and size from 0 to 1; one with a logit for each class's sigmoid",
    .match = [](const HeadQuery& query) { return match_boxes_and_scores(query); },
    .predict = predict_deformable_detr};

}  // namespace tachy
