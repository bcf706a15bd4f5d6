#include "quantize/layer_cost.hpp"

namespace tachy::quantize {
namespace {

/// The time of a MAC in the order of Precision, from `tachy profile` of MobileNetV2, ResNet-18 and
/// YOLOv5n in each precision on AVX2.
constexpr LayerCost::Times dense_mac_time{1.0, 1.0, 0.7, 0.4};
constexpr LayerCost::Times winograd_mac_time{0.45, 0.45, 0.7, 0.3};
constexpr LayerCost::Times depthwise_mac_time{2.0, 2.0, 2.0, 1.7};
constexpr LayerCost::Times stem_mac_time{1.0, 2.7, 2.7, 0.7};
/// Among INT8 neighbours, a wider tensor also has to be converted.
constexpr LayerCost::Times element_time{4.0, 3.0, 3.0, 1.5};

}  // namespace

LayerCost::LayerCost(const Graph& bound, const Product& product) : mac_time_(dense_mac_time) {
  // After a shape that data decides, one position is all that is certain.
  const auto positions_of = [&](ValueId id, std::int64_t channels) {
    const auto& type = bound.values[id].type;
    return type ? static_cast<double>(element_count(type->shape)) / static_cast<double>(channels)
                : 1;
  };
  const std::int64_t channels = product.channels * product.groups;
  const double inputs = positions_of(product.input, channels);
  const double results = positions_of(product.result, product.filters);
  macs_ = results * static_cast<double>(product.filters * product.channels * product.taps);
  elements_ =
      inputs * static_cast<double>(channels) + results * static_cast<double>(product.filters);
  if (!product.is_convolution) return;
  if (product.channels == 1 && product.groups > 1) {
    mac_time_ = depthwise_mac_time;
  } else if (channels <= 4) {
    mac_time_ = stem_mac_time;
  } else if (product.taps == 9 && product.channels >= 16 && inputs < 2 * results) {
    mac_time_ = winograd_mac_time;
  }
}

double LayerCost::time(Precision precision) const {
  const auto index = static_cast<std::size_t>(precision);
  return macs_ * mac_time_.at(index) + elements_ * element_time.at(index);
}

}  // namespace tachy::quantize
