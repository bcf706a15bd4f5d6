#include "quantize/quantizer.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "quantize/assignment.hpp"
#include "quantize/bias_correction.hpp"
#include "quantize/grids.hpp"
#include "quantize/mixed_precision.hpp"
#include "quantize/notes.hpp"
#include "quantize/smoothing.hpp"
#include "quantize/tables.hpp"

namespace tachy::quantize {

Quantizer::Quantizer(const Graph& graph, Scheme scheme)
    : graph_(graph), scheme_(std::move(scheme)), products_(find_products(graph)) {
  std::vector<std::size_t> layers(products_.narrowable.size());
  std::ranges::transform(products_.narrowable, layers.begin(), &Product::layer);
  for (const std::size_t layer : find_look_ups(graph)) layers.push_back(layer);
  for (const KeptLayer& kept : products_.kept) layers.push_back(kept.layer);
  check_patterns(graph, layers, scheme_);
}

std::vector<Precision> Quantizer::asked_precisions() const {
  std::vector<Precision> precisions;
  precisions.reserve(products_.narrowable.size());
  for (const Product& product : products_.narrowable) {
    precisions.push_back(precision_by_name(graph_, graph_.layers[product.layer], scheme_)
                             .value_or(scheme_.precision));
  }
  return precisions;
}

bool Quantizer::uses(Precision precision) const {
  return std::ranges::count(asked_precisions(), precision) != 0;
}

Calibration Quantizer::calibrate(const FeedStream& data, const Workbench& bench) const {
  const std::span<const Product> products = products_.narrowable;
  if (products.empty()) return {};
  Observation observation = observe(graph_, products, asked_precisions(), scheme_, data, bench);
  Calibration calibration{.ranges = std::move(observation.ranges),
                          .constant_inputs = std::move(observation.constant_inputs)};
  if ((uses(Precision::int8) || uses(Precision::int16)) && !scheme_.mirrors_hardware()) {
    calibration.smoothing = smoothing_factors(graph_, products, observation.channels);
  }

  Narrower narrower(graph_, products, scheme_, calibration);
  const ErrorMeter meter(graph_, products, observation.kept, bench);
  std::vector precisions = assign_precisions(graph_, products, scheme_, calibration).precisions;
  const auto rounds = static_cast<std::size_t>(scheme_.bias_rounds);
  if (scheme_.error_budget) {
    // Only the first round's corrections hold whatever the other layers' precisions.
    correct_biases(narrower, precisions, std::min<std::size_t>(rounds, 1), observation, bench,
                   calibration);
    const std::vector wider =
        widen_to_budget(narrower, precisions, *scheme_.error_budget, meter, bench);
    for (std::size_t index = 0; index < products.size(); ++index) {
      if (wider[index] == precisions[index]) continue;
      calibration.widened[graph_.values[products[index].result].name] = wider[index];
    }
    precisions = assign_precisions(graph_, products, scheme_, calibration).precisions;
  }
  correct_biases(narrower, precisions, rounds, observation, bench, calibration);
  const double error = meter.error_of(narrower.narrow(precisions).graph);
  if (!std::isfinite(static_cast<float>(error))) {
    fail_invalid(
        "on the calibration data the narrow engine gives infinities or NaNs where FP32 does not; "
        "give --error-budget PERCENT, or a wider precision");
  }
  calibration.error = to_digits(error, 3);
  return calibration;
}

Calibration Quantizer::measure_ranges(const FeedStream& data, const Workbench& bench) const {
  return {observe(graph_, products_.narrowable, asked_precisions(), scheme_, data, bench).ranges};
}

Calibration Quantizer::placeholders() const {
  const Connections connections(graph_);
  Calibration calibration;
  for (const ValueId id : tensors_with_grids(graph_, products_.narrowable)) {
    const std::optional<std::size_t> producer = connections.producer(id);
    const bool rectified = producer && graph_.layers[*producer].nodes.back().op->name() == "Relu";
    calibration.ranges[graph_.values[id].name] = {rectified ? 0.0F : -8.0F, 8};
  }
  for (const Product& product : products_.narrowable) {
    if (product.is_convolution) continue;
    calibration.smoothing[graph_.values[product.input].name].assign(
        static_cast<std::size_t>(product.channels), 1);
  }
  return calibration;
}

void Quantizer::check(const Calibration& calibration) const {
  std::map<std::string, std::int64_t> columns;
  std::map<std::string, std::int64_t> filters;
  for (const Product& product : products_.narrowable) {
    if (!product.is_convolution) columns[graph_.values[product.input].name] = product.channels;
    filters[graph_.values[product.result].name] = product.filters;
  }
  std::set<std::string_view> tensors;
  for (const Value& value : graph_.values) tensors.insert(value.name);

  for (const auto& [name, range] : calibration.ranges) {
    if (!tensors.contains(name)) fail_invalid("the model has no tensor '{}'", name);
  }
  const auto check_list = [](const std::vector<float>& list, const std::string& name,
                             const std::int64_t* length, std::string_view what) {
    if (length == nullptr) fail_invalid("no product can take {} for '{}'", what, name);
    if (*length != std::ssize(list)) {
      fail_invalid("expected {} {} for '{}', found {}", *length, what, name, list.size());
    }
  };
  for (const auto& [name, factors] : calibration.smoothing) {
    check_list(factors, name, entry_for(columns, name), "smoothing factors");
  }
  for (const auto& [name, correction] : calibration.bias_corrections) {
    check_list(correction.amounts, name, entry_for(filters, name), "bias corrections");
  }
  for (const auto& [name, precision] : calibration.widened) {
    if (!filters.contains(name)) fail_invalid("no product has the result '{}'", name);
  }
}

Graph Quantizer::narrow(const Calibration& calibration, std::vector<std::string>& notes) const {
  const Assignment assignment =
      assign_precisions(graph_, products_.narrowable, scheme_, calibration);
  Graph graph = Narrower(graph_, products_.narrowable, scheme_, calibration)
                    .narrow(assignment.precisions)
                    .graph;
  narrow_tables(graph, scheme_);
  write_notes(graph_, products_, assignment, scheme_, calibration, notes);
  return graph;
}

}  // namespace tachy::quantize
