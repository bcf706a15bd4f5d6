#include "quantize/layer_errors.hpp"

#include <algorithm>
#include <functional>
#include <numeric>

#include "base/interruption.hpp"
#include "evaluate/blame.hpp"

namespace tachy::quantize {
namespace {

std::span<const Feed> affordable_feeds(const Graph& graph, std::span<const Feed> feeds) {
  return feeds.first(std::min(feeds_for_blame(graph, shapes_of(feeds.front())), feeds.size()));
}

/// `products` are in rising order.
std::vector<double> errors_of_products(Draft& draft, const ErrorMeter& meter, const Tolerance& aim,
                                       std::span<const std::size_t> products,
                                       const std::function<void(double done)>& report) {
  const Graph& floats = draft.narrower().graph();
  const Graph narrow = draft.narrow();
  const std::vector<ReducedLayer> all = find_reduced_layers(floats, narrow);
  std::vector<ReducedLayer> layers;
  std::vector<std::size_t> places;  // Among `products`.
  for (std::size_t place = 0; place < products.size(); ++place) {
    const std::size_t layer = draft.narrower().products()[products[place]].layer;
    const auto found = std::ranges::lower_bound(all, layer, {}, &ReducedLayer::in_float);
    if (found == all.end() || found->in_float != layer) continue;
    layers.push_back(*found);
    places.push_back(place);
  }
  const std::vector<double> measured =
      errors_alone(floats, narrow, layers, [&](const Graph& variant, double done) {
        const double error = aim.used_by(meter.read(variant));
        report(done);
        return error;
      });
  std::vector<double> errors(products.size());
  for (std::size_t index = 0; index < places.size(); ++index)
    errors[places[index]] = measured[index];
  return errors;
}

}  // namespace

LayerErrors::LayerErrors(Draft& draft, const Tolerance& aim, const Observation& observation,
                         const Workbench& bench)
    : draft_(draft),
      aim_(aim),
      meter_(bench.meter(draft.narrower().graph(),
                         affordable_feeds(draft.narrower().graph(), observation.kept))) {
  std::vector<std::size_t> products(draft.precisions().size());
  std::iota(products.begin(), products.end(), 0);
  errors_ = errors_of_products(draft, meter_, aim_, products,
                               [&](double done) { bench.report("measuring layers", done); });
}

std::vector<double> LayerErrors::measure(std::span<const std::size_t> products) const {
  return errors_of_products(draft_, meter_, aim_, products, [](double) { allow_interruption(); });
}

}  // namespace tachy::quantize
