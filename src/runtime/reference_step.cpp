#include "runtime/reference_step.hpp"

#include "base/error.hpp"
#include "base/float_mode.hpp"

namespace tachy {
namespace {

struct DenseTensor {
  TensorType type;
  Address address;
};

using DenseTensors = std::vector<std::optional<DenseTensor>>;

template <class Place>
DenseTensors place_all(const Graph& graph, const std::vector<ValueId>& values, const Place& place) {
  DenseTensors tensors(values.size());
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (values[index] == no_value) continue;
    const TensorType& type = graph.type(values[index]);
    tensors[index] = {type, place(values[index], Layout::row_major(type.shape.size())).address};
  }
  return tensors;
}

std::vector<Tensor> borrow_all(const DenseTensors& dense, const Frame& frame) {
  std::vector<Tensor> tensors(dense.size());
  for (std::size_t index = 0; index < dense.size(); ++index) {
    if (const auto& tensor = dense[index]) {
      tensors[index] =
          Tensor::borrow(tensor->type.type, tensor->type.shape, frame.at<void>(tensor->address));
    }
  }
  return tensors;
}

}  // namespace

Kernel lower_reference(const Graph& graph, const Layer& layer, StepBuilder& step) {
  TACHY_ASSERT(layer.epilogue().empty());
  const Node& node = layer.main();
  auto inputs = place_all(graph, node.inputs,
                          [&](ValueId id, const Layout& layout) { return step.read(id, layout); });
  auto outputs = place_all(graph, node.outputs, [&](ValueId id, const Layout& layout) {
    return step.write(id, layout);
  });
  step.count_macs(graph.work(node).macs);

  return
      [op = node.op, inputs = std::move(inputs), outputs = std::move(outputs)](const Frame& frame) {
        const FloatMode mode(FloatMode::Denormals::keep);
        std::vector<Tensor> results = borrow_all(outputs, frame);
        op->evaluate(borrow_all(inputs, frame), results);
      };
}

}  // namespace tachy
