#include "runtime/plan_builder.hpp"

#include <utility>

#include <fmt/ranges.h>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "runtime/arena.hpp"
#include "runtime/loop_nest.hpp"

namespace tachy {
namespace {

// A smaller constant is copied beside the packed weights. Read from the mapped engine, each bias
// would keep far more of the file resident than its own size.
constexpr std::int64_t smallest_mapped_constant = 64 << 10;

bool same_place(const Shape& shape, const Placement& a, const Placement& b) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1 && a.strides[axis] != b.strides[axis]) return false;
  }
  return a.address == b.address;
}

template <class Vector>
Vector with_rank(Vector axes, std::size_t rank, std::int64_t filler) {
  TACHY_ASSERT(axes.size() <= rank);
  axes.insert(axes.begin(), rank - axes.size(), filler);
  return axes;
}

/// The order that `order` gives to its last `rank` axes.
AxisOrder inner_order(const AxisOrder& order, std::size_t rank) {
  const std::size_t lead = order.size() - rank;
  AxisOrder result;
  for (const std::size_t axis : order) {
    if (axis >= lead) result.push_back(axis - lead);
  }
  return result;
}

}  // namespace

PlanBuilder::PlanBuilder(Plan& plan, const Connections& connections, const Backend& backend,
                         int threads)
    : plan_(&plan),
      backend_(&backend),
      threads_(threads),
      homes_(plan.graph, connections,
             [this](ValueId value, const AxisOrder& order) {
               return allocate(value, order, plan_->graph.values[value].grid);
             }),
      placements_(plan.graph.values.size()) {
  const Graph& graph = plan.graph;
  const auto external = [&](Buffer::Kind kind, std::size_t port, ValueId value) {
    return Placement{add_buffer({.kind = kind, .position = static_cast<std::int64_t>(port)}),
                     row_major_strides(graph.shape(value))};
  };
  for (std::size_t port = 0; port < graph.inputs.size(); ++port) {
    const ValueId value = graph.inputs[port].value;
    place(value, external(Buffer::Kind::input, port, value));
  }
  for (std::size_t port = 0; port < graph.outputs.size(); ++port) {
    const ValueId value = graph.outputs[port].value;
    output_placements_.push_back(external(Buffer::Kind::output, port, value));
    homes_.reserve(value, output_placements_.back());
  }
}

Address PlanBuilder::add_buffer(Buffer buffer) {
  plan_->buffers.push_back(std::move(buffer));
  return {.buffer = static_cast<BufferId>(plan_->buffers.size() - 1)};
}

std::int64_t PlanBuilder::bytes_of(ValueId value, const Placement& placement) const {
  const TensorType& type = plan_->graph.type(value);
  return byte_count({placement.stored(type.type), type.shape});
}

Placement PlanBuilder::allocate(ValueId value, const AxisOrder& order, const Grid& grid) {
  Placement result{.strides = dense_strides(plan_->graph.shape(value), order), .grid = grid};
  result.address = add_buffer({.bytes = bytes_of(value, result)});
  return result;
}

Placement PlanBuilder::repack(ValueId constant, const Shape& shape, const AxisOrder& order) {
  const Strides strides = dense_strides(shape, order);
  const auto packer = [strides](const Tensor& plain, std::byte* packed, ThreadPool&) {
    copy_strided(type_of(plain), plain.bytes().data(), row_major_strides(plain.shape()), packed,
                 strides);
  };
  return {add_buffer({.kind = Buffer::Kind::packed,
                      .bytes = byte_count(plan_->graph.type(constant)),
                      .value = constant,
                      .packing = fmt::format("order {}", order),
                      .packer = packer}),
          strides};
}

const Placement& PlanBuilder::placement(ValueId value) {
  if (placements_[value].empty()) {
    TACHY_ASSERT(plan_->graph.values[value].constant);
    const TensorType& type = plan_->graph.type(value);
    if (byte_count(type) < smallest_mapped_constant) {
      place(value, repack(value, type.shape, row_major_order(type.shape.size())));
    } else {
      place(value, {add_buffer({.kind = Buffer::Kind::constant, .value = value}),
                    row_major_strides(type.shape)});
    }
  }
  return placements_[value].front();
}

Placement PlanBuilder::converted(ValueId value, const Layout& layout, const Grid& grid) {
  const Shape& shape = plan_->graph.shape(value);
  const std::size_t rank = layout.order().size();
  const auto seen = [&](const Placement& actual) {
    return Placement{actual.address, with_rank(actual.strides, rank, 0), actual.grid};
  };
  placement(value);
  for (const Placement& known : placements_[value]) {
    if (known.grid == grid && layout.admits(with_rank(shape, rank, 1), seen(known).strides)) {
      return seen(known);
    }
  }

  const AxisOrder order = inner_order(layout.order(), shape.size());
  if (plan_->graph.values[value].constant) {
    placements_[value].push_back(repack(value, shape, order));
  } else {
    const Placement target = allocate(value, order, grid);
    convert_to(value, target);
    placements_[value].push_back(target);
  }
  return seen(placements_[value].back());
}

Placement PlanBuilder::read(ValueId value, const Layout& layout, const Grid& grid) {
  Placement result = converted(value, layout, grid);
  open_.buffers.push_back(result.address.buffer);
  open_.bytes = checked_add(open_.bytes, bytes_of(value, result));
  if (plan_->graph.values[value].constant) open_.weight_bytes += bytes_of(value, result);
  return result;
}

Placement PlanBuilder::write(ValueId value, const Layout& layout, const Grid& grid) {
  Placement result = homes_.locate(value, layout.order());
  if (result.grid != grid || !layout.admits(plan_->graph.shape(value), result.strides)) {
    result = allocate(value, layout.order(), grid);
  }
  place(value, result);
  open_.buffers.push_back(result.address.buffer);
  open_.bytes = checked_add(open_.bytes, bytes_of(value, result));
  return result;
}

Address PlanBuilder::pack(ValueId constant, std::string packing, std::int64_t bytes,
                          Packer packer) {
  open_.bytes = checked_add(open_.bytes, bytes);
  open_.weight_bytes += bytes;
  return add_buffer({.kind = Buffer::Kind::packed,
                     .bytes = bytes,
                     .value = constant,
                     .packing = std::move(packing),
                     .packer = std::move(packer)});
}

Scratch PlanBuilder::shared_scratch(std::int64_t bytes) {
  const Address address = add_buffer({.bytes = bytes});
  open_.buffers.push_back(address.buffer);
  return {address, 0};
}

Scratch PlanBuilder::thread_scratch(std::int64_t bytes) {
  const std::int64_t each = round_up(bytes, buffer_alignment);
  return {shared_scratch(checked_multiply(each, threads_)).address, each};
}

void PlanBuilder::count_macs(std::int64_t macs) {
  open_.executed_macs = checked_add(open_.executed_macs, macs);
}

void PlanBuilder::add_step(std::string tactic, std::vector<std::size_t> layers, Kernel kernel) {
  open_.tactic = std::move(tactic);
  open_.layers = std::move(layers);
  open_.kernel = std::move(kernel);
  plan_->steps.push_back(std::exchange(open_, {}));
}

Kernel PlanBuilder::copy(Step& step, ValueId value, const Placement& target) {
  const TensorType& type = plan_->graph.type(value);
  const Placement source = placement(value);
  if (element_count(type.shape) == 0 || same_place(type.shape, source, target)) return {};
  step.buffers.push_back(source.address.buffer);
  step.buffers.push_back(target.address.buffer);
  step.bytes =
      checked_add(step.bytes, checked_add(bytes_of(value, source), bytes_of(value, target)));
  return backend_->copy(type, source, target);
}

Kernel PlanBuilder::move_to(ValueId value, const Placement& target) {
  return copy(open_, value, target);
}

void PlanBuilder::convert_to(ValueId value, const Placement& target) {
  const bool recodes = placement(value).grid != target.grid;
  Step step{.tactic = recodes ? convert_tactic : copy_tactic, .converted = value};
  step.kernel = copy(step, value, target);
  if (step.kernel) plan_->steps.push_back(std::move(step));
}

void PlanBuilder::finish() {
  for (std::size_t port = 0; port < output_placements_.size(); ++port) {
    convert_to(plan_->graph.outputs[port].value, output_placements_[port]);
  }
  lay_out_arena(*plan_);
}

}  // namespace tachy
