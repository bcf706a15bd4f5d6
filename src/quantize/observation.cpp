#include "quantize/observation.hpp"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "base/error.hpp"
#include "quantize/grids.hpp"
#include "quantize/variety.hpp"
#include "runtime/probe.hpp"

namespace tachy::quantize {
namespace {

/// One feed in so many is held out, from the second on, while there is room.
constexpr std::uint64_t held_out_stride = 4;

/// Keeps a sample of the feeds that it is offered, which depends only on their number and size.
class Reservoir {
 public:
  /// Large feeds fill it sooner.
  explicit Reservoir(std::size_t most) : most_(most) {}

  /// Returns the feed that has to make room, if one does.
  std::optional<StreamedFeed> offer(const StreamedFeed& feed) {
    constexpr std::size_t bytes_for_each = 2 << 20;
    StreamedFeed copy{.name = feed.name};
    std::size_t bytes = 1;
    for (const Tensor& tensor : feed.inputs) {
      bytes += copy.inputs.emplace_back(tensor.clone()).bytes().size();
    }
    if (offered_ == 0) most_ = std::clamp(most_ * bytes_for_each / bytes, most_ / 4, most_);
    // Multiples of the golden ratio spread evenly, however many there turn out to be.
    feeds_.emplace(offered_++ * 0x9E37'79B9'7F4A'7C15, std::move(copy));
    if (feeds_.size() <= most_) return std::nullopt;
    return std::move(feeds_.extract(std::prev(feeds_.end())).mapped());
  }

  /// Any first few of them are a sample too.
  std::vector<Feed> take() && {
    std::vector<Feed> all;
    all.reserve(feeds_.size());
    for (auto& [rank, feed] : feeds_) all.push_back(std::move(feed.inputs));
    return all;
  }

 private:
  std::size_t most_;
  std::uint64_t offered_ = 0;
  std::map<std::uint64_t, StreamedFeed> feeds_;
};

bool holds(bool (*test)(float), const Tensor& tensor) {
  return tensor.type() == DataType::float32 && std::ranges::any_of(tensor.values<float>(), test);
}

/// The name of the first input that holds such a number.
const std::string* input_with(bool (*test)(float), const Graph& graph, const Feed& feed) {
  for (std::size_t port = 0; port < feed.size(); ++port) {
    if (holds(test, feed[port])) return &graph.inputs[port].name;
  }
  return nullptr;
}

bool is_nan(float value) { return std::isnan(value); }
bool is_infinite(float value) { return std::isinf(value); }

/// Runs the graph, and adds to the statistics.
class Observer {
 public:
  Observer(const Graph& graph, std::span<const Product> products, std::vector<ValueId> tensors,
           bool counts_bins, const Workbench& bench, Observation& observation)
      : graph_(graph),
        products_(products),
        tensors_(std::move(tensors)),
        distributions_(tensors_.size(), Distribution(counts_bins)),
        probe_(graph, tensors_, bench.backend, bench.threads),
        observation_(observation) {}

  /// Throws if the model refuses the feed, or if it is not finite. An infinity may be a mask, but
  /// then no product reads it.
  std::span<const Tensor> run(const StreamedFeed& feed) {
    if (const std::string* input = input_with(is_nan, graph_, feed.inputs)) {
      fail_invalid("{}: input '{}' holds a NaN", feed.name, *input);
    }
    const std::span<const Tensor> values =
        with_context([&] { return feed.name; }, [&] { return probe_.run(feed.inputs).values; });
    const std::string* infinite = input_with(is_infinite, graph_, feed.inputs);
    const auto is_spoilt = [&](const Product& product) {
      const Tensor& input =
          values[std::ranges::lower_bound(tensors_, product.input) - tensors_.begin()];
      return holds(is_nan, input) || holds(is_infinite, input);
    };
    if (infinite != nullptr && std::ranges::any_of(products_, is_spoilt)) {
      fail_invalid("{}: input '{}' holds an infinity", feed.name, *infinite);
    }
    return values;
  }

  void add(const StreamedFeed& feed) {
    const std::span<const Tensor> values = run(feed);
    for (std::size_t index = 0; index < tensors_.size(); ++index) {
      if (values[index].type() != DataType::float32) continue;
      distributions_[index].add(values[index].values<float>());
      for (auto* statistics : {&observation_.planes, &observation_.columns}) {
        const auto found = statistics->find(tensors_[index]);
        if (found != statistics->end()) found->second.add(values[index]);
      }
    }
  }

  void write_ranges(double percentile) {
    for (std::size_t index = 0; index < tensors_.size(); ++index) {
      if (const std::optional<Range> range = distributions_[index].range(percentile)) {
        observation_.ranges[graph_.values[tensors_[index]].name] = *range;
      }
    }
  }

 private:
  const Graph& graph_;
  std::span<const Product> products_;
  std::vector<ValueId> tensors_;  ///< In rising order.
  std::vector<Distribution> distributions_;
  Probe probe_;
  Observation& observation_;
};

/// Makes room in `observation` for the statistics of their channels.
std::vector<ValueId> tensors_to_observe(const Graph& graph, std::span<const Product> products,
                                        std::span<const ChannelGroup> groups,
                                        std::span<const Precision> precisions,
                                        Observation& observation) {
  const std::vector<ValueId> with_grids = tensors_with_grids(graph, products);
  std::set<ValueId> wanted(with_grids.begin(), with_grids.end());
  for (const ChannelGroup& group : groups) {
    for (const ChannelGroup::Member& member : group.members) {
      if (wanted.contains(member.value)) observation.planes.emplace(member.value, true);
    }
  }
  for (std::size_t index = 0; index < products.size(); ++index) {
    const Product& product = products[index];
    if (!product.is_convolution) observation.columns.emplace(product.input, false);
    if (precisions[index] == Precision::fp16) {
      wanted.insert(graph.layers[product.layer].outputs().front());
    }
  }
  return {wanted.begin(), wanted.end()};
}

}  // namespace

Observation observe(const Graph& graph, std::span<const Product> products,
                    std::span<const ChannelGroup> groups, std::span<const Precision> precisions,
                    const Scheme& scheme, const FeedStream& data, const Workbench& bench,
                    HoldOut hold_out) {
  // Only 8 bits are so few that it pays to give up the rarest values.
  const double percentile =
      std::ranges::count(precisions, Precision::int8) != 0 ? scheme.percentile.value_or(100) : 100;
  Observation observation;
  Observer observer(graph, products,
                    tensors_to_observe(graph, products, groups, precisions, observation),
                    percentile < 100, bench, observation);
  Reservoir kept(16);
  Reservoir held_out(32);
  Variety variety;
  const auto fit_to = [&](const StreamedFeed& feed) {
    observer.add(feed);
    kept.offer(feed);
  };

  std::uint64_t count = 0;
  while (const std::optional<StreamedFeed> feed = data()) {
    if (count++ % held_out_stride != 1 || hold_out == HoldOut::none) {
      fit_to(*feed);
    } else {
      observer.run(*feed);  // Later, an error could not name it.
      if (const std::optional<StreamedFeed> spare = held_out.offer(*feed)) fit_to(*spare);
    }
    variety.add(feed->inputs);
    bench.report("calibrating", feed->done);
  }
  if (count == 0) fail_invalid("the calibration data is empty");

  observer.write_ranges(percentile);
  observation.kept = std::move(kept).take();
  observation.held_out = std::move(held_out).take();
  for (std::size_t port = 0; port < graph.inputs.size(); ++port) {
    if (variety.is_constant_float(port)) {
      observation.constant_inputs.insert(graph.inputs[port].name);
    }
  }
  observation.samples = variety.distinct_samples();
  observation.is_blank = variety.is_blank();
  return observation;
}

}  // namespace tachy::quantize
