#include "quantize/error_meter.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "quantize/data_flow.hpp"
#include "runtime/probe.hpp"

namespace tachy::quantize {
namespace {

constexpr std::size_t most_measured_feeds = 8;

/// The results of the products that no other one follows.
std::vector<ValueId> last_results(const Graph& graph, std::span<const Product> products) {
  std::vector<bool> is_product(graph.layers.size());
  for (const Product& product : products) is_product[product.layer] = true;
  std::vector<bool> is_followed(graph.values.size());
  std::vector<ValueId> results;
  for (std::size_t index = graph.layers.size(); index-- > 0;) {
    const Layer& layer = graph.layers[index];
    if (reads_only_shape(layer)) continue;
    const bool followed = std::ranges::any_of(
        layer.outputs(), [&](ValueId id) { return id != no_value && is_followed[id]; });
    if (is_product[index] && !followed) results.push_back(layer.outputs().front());
    if (!is_product[index] && !followed) continue;
    for (const ValueId id : layer.inputs()) is_followed[id] = true;
  }
  return results;
}

struct SquaredError {
  double error = 0;
  double signal = 0;

  void add(const Tensor& expected, const Tensor& found) {
    // Where data decides a shape, the two runs may have nothing to compare.
    if (expected.type() != DataType::float32 || type_of(expected) != type_of(found)) return;
    const float* other = found.values<float>().data();
    for (const double value : expected.values<float>()) {
      const double difference = *other++ - value;
      if (!std::isfinite(value)) continue;
      error += difference * difference;
      signal += value * value;
    }
  }
};

}  // namespace

ErrorMeter::ErrorMeter(const Graph& graph, std::span<const Product> products,
                       std::span<const Feed> feeds, const Workbench& bench)
    : bench_(bench), tensors_(last_results(graph, products)) {
  Probe probe(graph, tensors_, bench.backend, bench.threads);
  const std::size_t count = std::min(feeds.size(), most_measured_feeds);
  for (std::size_t index = 0; index < count; ++index) {
    const Feed& feed = feeds_.emplace_back(feeds[index * feeds.size() / count]);
    std::vector<Tensor>& expected = expected_.emplace_back();
    for (const Tensor& value : probe.run(feed).values) expected.push_back(value.clone());
  }
}

double ErrorMeter::error_of(const Graph& narrow) const {
  Probe probe(narrow, tensors_, bench_.backend, bench_.threads);
  std::vector<SquaredError> errors(tensors_.size());
  for (std::size_t feed = 0; feed < feeds_.size(); ++feed) {
    const std::span<const Tensor> found = probe.run(feeds_[feed]).values;
    for (std::size_t index = 0; index < errors.size(); ++index) {
      errors[index].add(expected_[feed][index], found[index]);
    }
  }
  double sum = 0;
  for (const auto& [error, signal] : errors) sum += signal > 0 ? error / signal : 0;
  if (std::isnan(sum)) return std::numeric_limits<double>::infinity();
  return 100 * std::sqrt(sum / static_cast<double>(errors.size()));
}

std::vector<Shape> ErrorMeter::input_shapes() const { return shapes_of(feeds_.front()); }

}  // namespace tachy::quantize
