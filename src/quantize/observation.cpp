#include "quantize/observation.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include "base/error.hpp"
#include "quantize/grids.hpp"
#include "runtime/probe.hpp"

namespace tachy::quantize {
namespace {

constexpr std::size_t most_kept_feeds = 16;

/// Keeps every feed, then every second one, every fourth, and so on.
class EvenSelection {
 public:
  void offer(const Feed& feed) {
    if (offered_++ % stride_ != 0) return;
    if (kept_.size() == most_kept_feeds) {
      for (std::size_t index = 1; index < kept_.size() / 2; ++index) {
        kept_[index] = std::move(kept_[2 * index]);
      }
      kept_.resize(kept_.size() / 2);
      stride_ *= 2;
    }
    Feed& copy = kept_.emplace_back();
    for (const Tensor& tensor : feed) copy.push_back(tensor.clone());
  }

  [[nodiscard]] const Feed& first() const { return kept_.front(); }
  [[nodiscard]] std::size_t offered() const { return offered_; }

  std::vector<Feed> take() && { return std::move(kept_); }

 private:
  std::vector<Feed> kept_;
  std::size_t offered_ = 0;
  std::size_t stride_ = 1;
};

/// An infinity may be a mask, but a NaN is a fault in the data.
void expect_numbers(const Graph& graph, const Feed& feed) {
  for (std::size_t port = 0; port < feed.size(); ++port) {
    if (feed[port].type() == DataType::float32 &&
        std::ranges::any_of(feed[port].values<float>(), [](float x) { return std::isnan(x); })) {
      fail_invalid("input '{}' holds a NaN", graph.inputs[port].name);
    }
  }
}

bool is_uniform(std::span<const float> values) {
  return std::ranges::adjacent_find(values, std::not_equal_to{}) == values.end();
}

/// Removes the ports at which `feed` has something new, and those that take no floats.
void drop_varying(std::vector<std::size_t>& ports, const Feed& first, const Feed& feed) {
  std::erase_if(ports, [&](std::size_t port) {
    if (feed[port].type() != DataType::float32) return true;
    const std::span<const float> values = feed[port].values<float>();
    const std::span<const float> earlier = first[port].values<float>();
    if (std::ranges::equal(values, earlier)) return false;
    // Late sizes may change while the value does not.
    return earlier.empty() || !is_uniform(earlier) || !is_uniform(values) ||
           (!values.empty() && values.front() != earlier.front());
  });
}

}  // namespace

Observation observe(const Graph& graph, std::span<const Product> products,
                    std::span<const Precision> precisions, const Scheme& scheme,
                    const FeedStream& data, const Workbench& bench) {
  std::set<ValueId> wanted;
  for (const ValueId id : tensors_with_grids(graph, products)) wanted.insert(id);
  for (std::size_t index = 0; index < products.size(); ++index) {
    if (precisions[index] != Precision::fp16) continue;
    wanted.insert(graph.layers[products[index].layer].outputs().front());
  }
  const std::vector<ValueId> tensors(wanted.begin(), wanted.end());

  // Only 8 bits are so few that it pays to give up the rarest values.
  const bool clips =
      scheme.percentile < 100 && std::ranges::count(precisions, Precision::int8) != 0;
  std::vector<Distribution> distributions(tensors.size(), Distribution(clips));
  Observation observation;
  for (const Product& product : products) observation.channels.emplace_back(product);

  Probe probe(graph, tensors, bench.backend, bench.threads);
  EvenSelection selection;
  std::vector<std::size_t> constant_ports(graph.inputs.size());
  std::iota(constant_ports.begin(), constant_ports.end(), 0);
  while (const std::optional<StreamedFeed> feed = data()) {
    const auto run = [&] {
      expect_numbers(graph, feed->inputs);
      return probe.run(feed->inputs).values;
    };
    const std::span<const Tensor> values = with_context([&] { return feed->name; }, run);
    for (std::size_t index = 0; index < tensors.size(); ++index) {
      if (values[index].type() != DataType::float32) continue;
      distributions[index].add(values[index].values<float>());
    }
    for (std::size_t index = 0; index < products.size(); ++index) {
      const auto place = std::ranges::lower_bound(tensors, products[index].input);
      observation.channels[index].add(values[static_cast<std::size_t>(place - tensors.begin())]);
    }
    selection.offer(feed->inputs);
    drop_varying(constant_ports, selection.first(), feed->inputs);
    bench.report("calibrating", feed->done);
  }

  for (const std::size_t port : constant_ports) {
    // A lone sample repeats nothing, so only its own elements can tell.
    if (selection.offered() == 1 && !is_uniform(selection.first()[port].values<float>())) continue;
    observation.constant_inputs.insert(graph.inputs[port].name);
  }
  observation.kept = std::move(selection).take();
  if (observation.kept.empty()) fail_invalid("the calibration data is empty");
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    if (const std::optional<Range> range = distributions[index].range(scheme.percentile)) {
      observation.ranges[graph.values[tensors[index]].name] = *range;
    }
  }
  return observation;
}

}  // namespace tachy::quantize
