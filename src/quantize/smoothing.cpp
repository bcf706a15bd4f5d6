#include "quantize/smoothing.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

namespace tachy::quantize {
namespace {

/// The products that read one tensor.
struct Readers {
  const ChannelStatistics* input = nullptr;
  std::size_t convolutions = 0;
  std::size_t matrix_products = 0;
  std::vector<double> squares;  ///< Of all weights on each channel.

  void add(const Product& product, const Tensor& weights) {
    ++(product.is_convolution ? convolutions : matrix_products);
    if (convolutions != 0 && matrix_products != 0) return;
    squares.resize(static_cast<std::size_t>(product.channels * product.groups));
    const float* weight = weights.values<float>().data();
    const auto add_run = [&](std::int64_t channel, std::int64_t length) {
      for (; length > 0; --length, ++weight) squares[channel] += double{*weight} * *weight;
    };
    for (std::int64_t row = 0; row < weights.shape()[0]; ++row) {
      if (product.filters_last) {
        add_run(row, product.filters);
        continue;
      }
      for (std::int64_t channel = 0; channel < product.channels; ++channel) {
        add_run(product.first_channel(row) + channel, product.taps);
      }
    }
  }
};

/// In units of their median. A channel that was all but silent may not be so on other data, so
/// none counts as much smaller than that.
std::vector<double> relative_squares(std::vector<double> squares) {
  std::vector<double> sorted = squares;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  for (double& square : squares) {
    square = median > 0 ? std::clamp(square / median, 0x1p-6, 0x1p40) : 1;
  }
  return squares;
}

/// A row's grid follows its data, so the two rounding errors are least together when input and
/// weights have the same profile.
std::vector<float> factors_for_rows(const Readers& readers) {
  const std::vector<double> inputs = relative_squares(readers.input->mean_squares());
  const std::vector<double> weights = relative_squares(readers.squares);
  std::vector<float> factors(inputs.size());
  std::ranges::transform(weights, inputs, factors.begin(), [](double weight, double input) {
    return to_digits(std::sqrt(std::sqrt(weight / input)), 3);
  });
  return factors;
}

/// On a fixed grid, small channels are raised towards its end. That costs a multiplication, so
/// there are no factors unless they remove a good part of the error.
std::vector<float> factors_for_grid(const Readers& readers, Range& range) {
  constexpr double headroom = 1.5;  // For a channel's peak on other data.
  constexpr double most_factor = 16;
  constexpr double most_squared_error = 0.5;  // Of that without factors.

  const Range before = range.joined({});
  Range after = before;
  std::vector<float> factors;
  double error_before = 0;
  double error_after = 0;
  for (const Range& channel : readers.input->extremes()) {
    const double room = before.magnitude() / (headroom * std::max(channel.magnitude(), 1e-30F));
    const float factor = to_digits(std::clamp(room, 1.0, most_factor), 3);
    if (factor > 1) after = after.joined({channel.low * factor, channel.high * factor});
    error_before += readers.squares[factors.size()];
    error_after += readers.squares[factors.size()] / (factor * factor);
    factors.push_back(factor);
  }
  const auto squared_span = [](const Range& of) {
    return (double{of.high} - of.low) * (double{of.high} - of.low);
  };
  if (error_after * squared_span(after) >=
      most_squared_error * error_before * squared_span(before)) {
    return {};
  }
  range = after;
  return factors;
}

}  // namespace

void choose_smoothing(const Graph& graph, std::span<const Product> products,
                      std::span<const ChannelStatistics> inputs, Calibration& calibration) {
  std::map<ValueId, Readers> all_readers;
  for (std::size_t index = 0; index < products.size(); ++index) {
    Readers& readers = all_readers[products[index].input];
    readers.input = &inputs[index];
    readers.add(products[index], graph.values[products[index].weights].constant);
  }

  const Connections connections(graph);
  for (const auto& [id, readers] : all_readers) {
    const std::string& name = graph.values[id].name;
    const auto range = calibration.ranges.find(name);
    if (range == calibration.ranges.end() || !std::isfinite(range->second.magnitude())) continue;
    // The multiplication must be able to join an epilogue.
    const std::optional<std::size_t> producer = connections.producer(id);
    const bool is_private = producer && !connections.is_output(id) &&
                            graph.layers[*producer].main().op->kind() != OperatorKind::other &&
                            connections.consumers(id).size() == readers.convolutions;
    std::vector<float> factors;
    if (readers.convolutions == 0) factors = factors_for_rows(readers);
    if (is_private) factors = factors_for_grid(readers, range->second);
    if (!factors.empty()) calibration.smoothing[name] = std::move(factors);
  }
}

}  // namespace tachy::quantize
