#include "quantize/narrower.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/interruption.hpp"
#include "graph/new_values.hpp"
#include "ops/conv.hpp"
#include "ops/matrix_product.hpp"
#include "passes/find_grids.hpp"
#include "passes/fuse_epilogues.hpp"
#include "passes/linear.hpp"
#include "passes/remove_dead_code.hpp"
#include "quantize/assignment.hpp"
#include "quantize/grids.hpp"
#include "quantize/tables.hpp"

namespace tachy::quantize {
namespace {

/// An input that is added to each filter's sum. It may lie just beyond the node's inputs.
struct BiasPlace {
  std::size_t layer = 0;
  std::size_t node = 0;
  std::size_t input = 0;
  std::vector<double> bias;
};

std::optional<BiasPlace> find_bias(const Graph& graph, const Connections& connections,
                                   const Product& product) {
  const auto constant_at = [&](BiasPlace place) -> std::optional<BiasPlace> {
    const Node& node = graph.layers[place.layer].nodes[place.node];
    if (place.input == node.inputs.size() || node.inputs[place.input] == no_value) {
      place.bias.resize(static_cast<std::size_t>(product.filters));
      return place;
    }
    const auto bias = passes::per_channel(graph.values[node.inputs[place.input]].constant,
                                          {.channels = product.filters});
    if (!bias) return std::nullopt;
    place.bias = *bias;
    return place;
  };

  const Layer& layer = graph.layers[product.layer];
  if (const auto* gemm = layer.main().op->as<ops::Gemm>()) {
    if (gemm->alpha != 1 || gemm->beta != 1) return std::nullopt;
  }
  if (layer.main().op->name() != "MatMul") return constant_at({product.layer, 0, 2});

  // A MatMul's bias is the Add after it, which late sizes leave in a layer of its own.
  BiasPlace place{product.layer, 1};
  if (layer.epilogue().empty()) {
    const std::optional<std::size_t> next = connections.sole_consumer(product.result);
    if (!next) return std::nullopt;
    place = {*next, 0};
  }
  const Node& add = graph.layers[place.layer].nodes[place.node];
  if (add.op->name() != "Add") return std::nullopt;
  place.input = add.inputs[0] == product.result ? 1 : 0;
  return constant_at(place);
}

void correct_bias(Graph& graph, NewValues& values, const Product& product, const BiasPlace& place,
                  std::span<const float> corrections) {
  Tensor bias(DataType::float32, {product.filters});
  std::ranges::transform(place.bias, corrections, bias.mutable_values<float>().begin(),
                         [](double a, float b) { return static_cast<float>(a + b); });
  const ValueId id = values.constant(product.result, "corrected_bias", bias);
  std::vector<ValueId>& inputs = graph.layers[place.layer].nodes[place.node].inputs;
  inputs.resize(std::max(inputs.size(), place.input + 1));
  inputs[place.input] = id;
}

OperatorPtr with_codes(const Operator& op, const std::vector<float>& scales,
                       const ops::RowRounding& rounding) {
  const auto copy = [&]<class Op>(const Op* original) {
    auto narrow = std::make_shared<Op>(*original);
    narrow->narrow.scales = scales;
    if constexpr (!std::is_same_v<Op, ops::Conv>) narrow->rounding = rounding;
    return narrow;
  };
  if (const auto* conv = op.as<ops::Conv>()) return copy(conv);
  if (const auto* gemm = op.as<ops::Gemm>()) return copy(gemm);
  return copy(op.as<ops::MatMul>());
}

void tidy(Graph& graph) {
  passes::fuse_epilogues(graph);
  passes::remove_dead_code(graph);
  passes::find_grids(graph);
}

}  // namespace

Narrower::Narrower(const Graph& graph, std::span<const Product> products, const Scheme& scheme,
                   const Calibration& calibration)
    : graph_(graph),
      products_(products),
      scheme_(scheme),
      calibration_(calibration),
      connections_(graph) {}

NarrowGraph Narrower::narrow(std::span<const Precision> precisions) {
  NarrowGraph result{graph_, std::vector<ValueId>(products_.size(), no_value)};
  Graph& graph = result.graph;
  NewValues values(graph);
  std::vector<InputWish> wishes;
  std::map<ValueId, std::size_t> product_of_codes;
  for (std::size_t index = 0; index < products_.size(); ++index) {
    const Product& product = products_[index];
    const Precision precision = precisions[index];
    if (precision == Precision::fp32) continue;

    allow_interruption();
    const std::span<const float> smoothing = factors(index, precision);
    ops::RowRounding rounding;
    if (rounds_rows(product, precision, scheme_)) {
      rounding = {ops::RowRounding::Scope::row, {smoothing.begin(), smoothing.end()}};
    }
    const WeightCodes& encoded = codes(index, precision);
    Node& node = graph.layers[product.layer].nodes.front();
    node.op = with_codes(*node.op, encoded.scales, rounding);
    node.inputs[1] = values.constant(product.weights, "codes", encoded.codes);
    product_of_codes[node.inputs[1]] = index;
    wishes.push_back({product.layer, code_of(precision), rounding != ops::RowRounding{}});

    const BiasCorrection* correction =
        entry_for(calibration_.bias_corrections, graph.values[product.result].name);
    if (correction == nullptr || correction->precision != precision) continue;
    if (const std::optional<BiasPlace> place = find_bias(graph_, connections_, product)) {
      TACHY_ASSERT(std::ssize(correction->amounts) == product.filters);
      correct_bias(graph, values, product, *place, correction->amounts);
    }
  }

  place_grids(graph, wishes, scheme_, calibration_.ranges);
  tidy(graph);
  for (const Layer& layer : graph.layers) {
    const std::vector<ValueId>& inputs = layer.main().inputs;
    const auto found = product_of_codes.find(inputs.size() > 1 ? inputs[1] : no_value);
    if (found != product_of_codes.end()) result.inputs[found->second] = inputs[0];
  }
  return result;
}

const WeightCodes& Narrower::codes(std::size_t product, Precision precision) {
  WeightCodes& encoded = codes_[{product, precision}];
  if (!encoded.codes) {
    encoded = encode_weights(products_[product], graph_.values[products_[product].weights].constant,
                             precision, scheme_, factors(product, precision));
  }
  return encoded;
}

std::span<const float> Narrower::factors(std::size_t product, Precision precision) const {
  const auto* factors =
      entry_for(calibration_.smoothing, graph_.values[products_[product].input].name);
  if (factors == nullptr || !rounds_rows(products_[product], precision, scheme_)) return {};
  TACHY_ASSERT(std::ssize(*factors) == products_[product].channels);
  return *factors;
}

bool Narrower::has_bias(std::size_t product) const {
  return find_bias(graph_, connections_, products_[product]).has_value();
}

void narrow_tables(Graph& graph, const Scheme& scheme) {
  std::vector<std::size_t> look_ups = find_look_ups(graph);
  // From the last, so that the earlier ones stay where they are.
  std::ranges::reverse(look_ups);
  for (const std::size_t index : look_ups) {
    const auto place = graph.layers.begin() + static_cast<std::ptrdiff_t>(index);
    const Precision precision = precision_by_name(graph, *place, scheme).value_or(scheme.precision);
    if (precision == Precision::fp32) continue;
    const std::vector<Layer> layers = narrow_look_up(graph, *place, precision);
    if (layers.empty()) continue;
    graph.layers.insert(graph.layers.erase(place), layers.begin(), layers.end());
  }
  tidy(graph);
}

}  // namespace tachy::quantize
