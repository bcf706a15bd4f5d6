#include "quantize/notes.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

namespace tachy::quantize {
namespace {

/// In percent.
constexpr float most_usable_error = 15;

using LayerNames = std::vector<std::string_view>;

std::string count_layers(std::size_t count) {
  return fmt::format("{} layer{}", count, count == 1 ? "" : "s");
}

std::string list_layers(const LayerNames& names, std::size_t most) {
  const std::span shown = std::span(names).first(std::min(names.size(), most));
  const std::size_t more = names.size() - shown.size();
  return fmt::format("'{}'{}", fmt::join(shown, "', '"),
                     more == 0 ? "" : fmt::format(" and {} more", more));
}

std::string summarize(const Assignment& assignment, const Calibration& calibration) {
  std::vector<std::string> counts;
  for (const Precision precision : {Precision::int8, Precision::int16, Precision::fp16}) {
    const auto count = std::ranges::count(assignment.precisions, precision);
    if (count == 0) continue;
    counts.push_back(fmt::format("{} in {}", count_layers(count), title_of(precision)));
  }
  if (counts.empty()) return "no layer was made narrow";
  return fmt::format("{}{}", fmt::join(counts, ", "),
                     calibration.error ? fmt::format("; the error on the calibration data is {}%",
                                                     *calibration.error)
                                       : "");
}

void warn_of_bad_results(const Calibration& calibration, std::vector<std::string>& notes) {
  for (const std::string& input : calibration.constant_inputs) {
    notes.push_back(fmt::format(
        "warning: input '{}' is constant over all calibration samples; unless it is so in use too, "
        "the ranges are wrong and the error means nothing: calibrate on real data",
        input));
  }
  if (calibration.error > most_usable_error) {
    notes.push_back(
        fmt::format("warning: with an error above {}% the engine is probably unusable; check its "
                    "results, and give --error-budget PERCENT or a wider precision",
                    most_usable_error));
  }
}

/// The options that suit the precision, but not this model.
void note_idle_options(const Products& products, const Assignment& assignment, const Scheme& scheme,
                       const Calibration& calibration, std::vector<std::string>& notes) {
  bool has_byte_grid = false;
  for (std::size_t index = 0; index < products.narrowable.size(); ++index) {
    has_byte_grid |= assignment.precisions[index] == Precision::int8 &&
                     !rounds_rows(products.narrowable[index], Precision::int8, scheme);
  }
  if (scheme.percentile < 100 && !has_byte_grid) {
    notes.emplace_back(
        "--ranges affects no INT8 layer of this model: matrix products round each row in each run");
  }
  if (scheme.bias_rounds > Scheme{}.bias_rounds && calibration.bias_corrections.empty()) {
    notes.emplace_back("--bias-correction has no effect: no layer has a bias to correct");
  }
}

}  // namespace

void write_notes(const Graph& graph, const Products& products, const Assignment& assignment,
                 const Scheme& scheme, const Calibration& calibration,
                 std::vector<std::string>& notes) {
  notes.push_back(summarize(assignment, calibration));
  warn_of_bad_results(calibration, notes);
  note_idle_options(products, assignment, scheme, calibration, notes);
  const auto name_of = [&](std::size_t layer) -> std::string_view {
    return name_of_layer(graph, graph.layers[layer]);
  };

  std::map<std::string_view, LayerNames> by_rule;
  std::map<std::string_view, LayerNames> by_numbers;
  for (const KeptLayer& kept : products.kept) by_rule[kept.reason].push_back(name_of(kept.layer));
  for (const KeptLayer& kept : assignment.kept) {
    by_numbers[kept.reason].push_back(name_of(kept.layer));
  }
  const auto note_kept = [&](const auto& by_reason, std::size_t most) {
    for (const auto& [reason, names] : by_reason) {
      notes.push_back(
          fmt::format("these layers stay FP32, since {}: {}", reason, list_layers(names, most)));
    }
  };
  note_kept(by_rule, 3);
  note_kept(by_numbers, assignment.kept.size());

  std::map<Precision, LayerNames> widened;
  for (std::size_t index = 0; index < products.narrowable.size(); ++index) {
    const Product& product = products.narrowable[index];
    const Precision* chosen = entry_for(calibration.widened, graph.values[product.result].name);
    if (chosen != nullptr && *chosen == assignment.precisions[index]) {
      widened[*chosen].push_back(name_of(product.layer));
    }
  }
  for (const auto& [precision, names] : widened) {
    notes.push_back(fmt::format("the error budget widens {} to {}: {}", count_layers(names.size()),
                                title_of(precision), list_layers(names, names.size())));
  }
  if (scheme.error_budget && calibration.error > static_cast<float>(*scheme.error_budget)) {
    notes.push_back(fmt::format("the error budget of {}% is not met", *scheme.error_budget));
  }
}

}  // namespace tachy::quantize
