#include "quantize/grids.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "ops/narrow.hpp"
#include "passes/find_grids.hpp"
#include "plugin/operator.hpp"
#include "quantize/new_values.hpp"
#include "quantize/weight_codes.hpp"

namespace tachy::quantize {
namespace {

/// The forms of a tensor, from the coarsest on.
constexpr std::array forms{DataType::uint8, DataType::int16, DataType::float16, DataType::float32};
using Form = std::size_t;
constexpr Form half_form = 2;
constexpr Form float_form = 3;

Form form_of(DataType code) {
  return static_cast<Form>(std::ranges::find(forms, code) - forms.begin());
}

/// How much wider than its own range a tensor's shared grid may be, for each integer form: two of 8
/// bits may go, and five of 16.
constexpr std::array most_widening{4.0F, 32.0F};

float span_of(const Range& range) { return std::max(range.high, 0.0F) - std::min(range.low, 0.0F); }

/// Disjoint sets of numbers.
class Ties {
 public:
  explicit Ties(std::size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  std::size_t group_of(std::size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }

  void tie(std::size_t a, std::size_t b) { parents_[group_of(a)] = group_of(b); }

 private:
  std::vector<std::size_t> parents_;
};

std::vector<ValueId> used_outputs(const Layer& layer) {
  std::vector<ValueId> outputs = layer.outputs();
  std::erase(outputs, no_value);
  return outputs;
}

std::span<const ValueId> moved_by(const Layer& layer) {
  return layer.epilogue().empty() ? passes::passed_through(layer.main())
                                  : std::span<const ValueId>();
}

bool is_plugin_layer(const Layer& layer) {
  const auto* op = layer.main().op->as<plugin::PluginOperator>();
  return op != nullptr && !op->is_elementwise();
}

/// A tensor of late sizes has no type yet. It counts if a convolution reads or writes it, or if it
/// comes from one by way of layers that keep the type.
bool is_float32(const Graph& graph, const Connections& connections, ValueId id) {
  constexpr std::array<std::string_view, 9> keep_type{
      "Add", "Mul", "Relu", "LeakyRelu", "Clip", "Silu", "Sigmoid", "HardSwish", "Gelu"};
  const auto is_conv = [&](std::size_t index) {
    return graph.layers[index].main().op->name() == "Conv";
  };
  while (true) {
    if (const auto& type = graph.values[id].type) return type->type == DataType::float32;
    if (std::ranges::any_of(connections.consumers(id), is_conv)) return true;
    const auto port = std::ranges::find(graph.outputs, id, &GraphPort::value);
    if (port != graph.outputs.end()) return port->type == DataType::float32;
    const std::optional<std::size_t> producer = connections.producer(id);
    if (!producer) return false;
    if (is_conv(*producer)) return true;
    const Layer& layer = graph.layers[*producer];
    if (moved_by(layer).empty() && std::ranges::count(keep_type, layer.main().op->name()) == 0)
      return false;
    id = layer.main().inputs.front();
  }
}

bool takes_any_form(const Layer& layer) {
  const Operator& op = *layer.main().op;
  return op.kind() == OperatorKind::elementwise || op.name() == "AveragePool" ||
         op.name() == "GlobalAveragePool";
}

/// Whether half a step of a grid can change the result of one of its nodes out of all proportion.
bool is_steep(const Graph& graph, const Layer& layer) {
  constexpr std::array<std::string_view, 17> steep{
      "Log",   "Reciprocal", "Sqrt",        "Pow",     "Exp",           "Tan",
      "Sign",  "Round",      "Floor",       "Ceil",    "Mod",           "Cast",
      "Equal", "Less",       "LessOrEqual", "Greater", "GreaterOrEqual"};
  return std::ranges::any_of(layer.nodes, [&](const Node& node) {
    return std::ranges::count(steep, node.op->name()) != 0 ||
           (node.op->name() == "Div" && !graph.values[node.inputs[1]].constant);
  });
}

/// What the Adds of a layer's epilogue add, where another layer computes it for them alone.
std::vector<ValueId> shortcuts_into(const Layer& layer, const Connections& connections) {
  std::vector<ValueId> shortcuts;
  for (const Node& node : layer.epilogue()) {
    if (node.op->name() != "Add") continue;
    for (const ValueId id : node.inputs) {
      if (connections.producer(id) && connections.sole_consumer(id)) shortcuts.push_back(id);
    }
  }
  return shortcuts;
}

Grid integer_grid(DataType code, Range range, const Scheme& scheme) {
  const auto allowed = [&](float scale) {
    scale = std::clamp(scale, 0x1p-60F, 0x1p120F);
    return scheme.power_of_two ? power_of_two_above(scale) : scale;
  };
  range = range.joined({});
  if (range.magnitude() == 0) range.high = 1;
  // One bit is spare, since at 16 bits any clipping costs far more than all the rounding.
  if (code == DataType::int16) return {code, allowed(range.magnitude() / 16383)};
  if (scheme.symmetric && range.low < 0) return {code, allowed(range.magnitude() / 127), 128};
  const float scale = allowed(range.high / 255 - range.low / 255);
  return {code, scale, std::min(static_cast<int>(std::nearbyint(-range.low / scale)), 255)};
}

class GridPlacer {
 public:
  GridPlacer(Graph& graph, std::span<const InputWish> wishes, const Scheme& scheme,
             const Ranges& ranges, const std::set<std::size_t>& untied)
      : graph_(graph),
        untied_(untied),
        scheme_(scheme),
        ranges_(ranges),
        connections_(graph),
        is_data_(find_data_values(graph)),
        wishes_(graph.layers.size()),
        read_forms_(graph.layers.size(), float_form),
        tensors_(graph.values.size()),
        ties_(graph.values.size() * forms.size()) {
    for (const InputWish& wish : wishes) wishes_[wish.layer] = wish;
    for (const GraphPort& port : graph_.outputs) tensors_[port.value].coarsest = float_form;
    for (std::size_t index = graph_.layers.size(); index-- > 0;) pass_on_wishes(index);
    for (ValueId id = 0; id < tensors_.size(); ++id) join_groups(id);
  }

  /// The layers that tie a tensor to a grid on which it would lose too many bits.
  [[nodiscard]] std::set<std::size_t> harmful_ties() {
    std::set<std::size_t> harmful;
    for (std::size_t index = 0; index < graph_.layers.size(); ++index) {
      const Layer& layer = graph_.layers[index];
      const Form form = read_forms_[index];
      if (moved_by(layer).empty() || form >= half_form) continue;
      const auto suffers = [&](ValueId id) {
        const Range* range = range_of(id);
        if (range == nullptr || !is_read(id, form)) return false;
        const Range shared = groups_[ties_.group_of(slot(id, form))].range.value_or(*range);
        return span_of(shared) > most_widening.at(form) * span_of(*range) && span_of(*range) > 0;
      };
      if (std::ranges::any_of(moved_by(layer), suffers) ||
          std::ranges::any_of(used_outputs(layer), suffers)) {
        harmful.insert(index);
      }
    }
    return harmful;
  }

  void place() && { insert_layers(); }

 private:
  struct Wishes {
    std::set<Form> wanted;    ///< The forms that some reader must get.
    Form coarsest = 0;        ///< That all the other readers can do with.
    std::set<Form> consumed;  ///< The wanted forms that a product reads.
    bool has_other_readers = false;
    Form own = float_form;   ///< What its producer writes.
    bool inherited = false;  ///< The producer only moves codes.

    [[nodiscard]] Form finest() const {
      return wanted.empty() ? coarsest : std::max(coarsest, *wanted.rbegin());
    }
  };

  struct Group {
    std::optional<Range> range;
    bool needs_conversion = false;
  };

  static std::size_t slot(ValueId id, Form form) { return id * forms.size() + form; }

  [[nodiscard]] const Range* range_of(ValueId id) const {
    return entry_for(ranges_, graph_.values[id].name);
  }

  void allow(ValueId id, Form coarsest) {
    tensors_[id].coarsest = std::max(tensors_[id].coarsest, coarsest);
  }

  [[nodiscard]] Wishes wishes_for_outputs(const Layer& layer) const {
    Wishes all;
    for (const ValueId id : used_outputs(layer)) {
      if (is_plugin_layer(layer) && !is_float32(graph_, connections_, id)) continue;
      all.wanted.insert(tensors_[id].wanted.begin(), tensors_[id].wanted.end());
      all.coarsest = std::max(all.coarsest, tensors_[id].coarsest);
    }
    return all;
  }

  void pass_on_wishes(std::size_t index) {
    const Layer& layer = graph_.layers[index];
    if (reads_only_shape(layer)) return;
    const Wishes all = wishes_for_outputs(layer);
    const Form needed = all.finest();
    const bool may_be_narrow = all.wanted.contains(needed);

    if (const std::span<const ValueId> moved = moved_by(layer); !moved.empty()) {
      // A session would fold the Narrow of a constant, and so lose its grid.
      const auto is_data = [&](ValueId id) { return bool{is_data_[id]}; };
      if (may_be_narrow && !untied_.contains(index) && std::ranges::all_of(moved, is_data)) {
        move_codes(index, needed);
      } else {
        for (const ValueId id : moved) read_any(id, needed);
      }
      return;
    }
    if (is_plugin_layer(layer)) {
      give_to_plugin(index, may_be_narrow ? needed : float_form);
      return;
    }
    if (may_be_narrow && writes_codes(index, needed)) {
      tensors_[layer.outputs().front()].own = needed;
    }
    if (const std::optional<InputWish>& wish = wishes_[index]) {
      read_as_product(index, *wish, needed);
    } else {
      for (const ValueId id : layer.inputs()) {
        read_any(id, takes_any_form(layer) && !is_steep(graph_, layer) ? needed : float_form);
      }
    }
  }

  /// What types a plugin takes is not for the engine to know: its tensors are narrow where those of
  /// a built-in layer would be, and the session negotiates. Halves need no reader to ask for them.
  void give_to_plugin(std::size_t index, Form form) {
    const Layer& layer = graph_.layers[index];
    if (form == float_form && scheme_.precision == Precision::fp16) form = half_form;
    read_forms_[index] = form;
    for (const ValueId id : layer.main().inputs) {
      if (id == no_value) continue;
      if (form != float_form && is_data_[id] && is_float32(graph_, connections_, id)) {
        consume(id, form);
      } else {
        read_any(id, float_form);
      }
    }
    for (const ValueId id : layer.inputs() | std::views::drop(layer.main().inputs.size()))
      read_any(id, form);
    for (const ValueId id : used_outputs(layer)) {
      Wishes& result = tensors_[id];
      const bool is_half = form == half_form && is_float32(graph_, connections_, id);
      if (is_half || result.wanted.contains(form)) result.own = form;
    }
  }

  /// Whether a Narrow can join the layer's epilogue.
  [[nodiscard]] bool writes_codes(std::size_t index, Form form) const {
    const Layer& layer = graph_.layers[index];
    const OperatorKind kind = layer.main().op->kind();
    if (kind != OperatorKind::product) return kind == OperatorKind::elementwise;
    const std::optional<InputWish>& wish = wishes_[index];
    if (form == half_form) return wish && wish->code == DataType::float16;
    return layer.outputs().size() == 1;
  }

  void read_any(ValueId id, Form coarsest) {
    allow(id, coarsest);
    tensors_[id].has_other_readers = true;
  }

  void consume(ValueId id, Form form) {
    tensors_[id].wanted.insert(form);
    tensors_[id].consumed.insert(form);
  }

  void move_codes(std::size_t index, Form form) {
    const Layer& layer = graph_.layers[index];
    read_forms_[index] = form;
    for (const ValueId output : used_outputs(layer)) {
      tensors_[output].own = form;
      tensors_[output].inherited = true;
      for (const ValueId input : moved_by(layer)) {
        tensors_[input].wanted.insert(form);
        ties_.tie(slot(input, form), slot(output, form));
      }
    }
  }

  void read_as_product(std::size_t index, const InputWish& wish, Form result) {
    const Layer& layer = graph_.layers[index];
    const Form form = form_of(wish.code);
    const std::vector<ValueId> inputs = layer.inputs();
    if (wish.rounds_it_itself) {
      read_any(inputs.front(), form);
      for (const ValueId id : inputs | std::views::drop(1)) read_any(id, result);
      return;
    }
    read_forms_[index] = form;
    consume(inputs.front(), form);
    for (const ValueId id : inputs | std::views::drop(1)) read_any(id, form);
    if (result != form) return;
    for (const ValueId id : shortcuts_into(layer, connections_)) {
      const std::optional<InputWish>& other = wishes_[connections_.producer(id).value_or(index)];
      const Range* range = range_of(id);
      if (other && other->code == wish.code && range != nullptr &&
          std::isfinite(range->magnitude())) {
        consume(id, form);
      }
    }
  }

  /// A grid spans what is read from it. What a Slice or a MaxPool drops may as well be clipped.
  void join_groups(ValueId id) {
    const Wishes& tensor = tensors_[id];
    for (const Form form : forms_of(id)) {
      Group& group = groups_[ties_.group_of(slot(id, form))];
      group.needs_conversion |= form != tensor.own;
      if (const Range* range = range_of(id); range != nullptr && is_read(id, form)) {
        group.range = group.range.value_or(*range).joined(*range);
      }
    }
  }

  [[nodiscard]] bool is_read(ValueId id, Form form) const {
    const Wishes& tensor = tensors_[id];
    const bool serves_others =
        tensor.has_other_readers || forms_of(id).size() > 1 || connections_.is_output(id);
    return tensor.consumed.contains(form) || (form == tensor.own && serves_others);
  }

  /// The narrow forms in which the tensor exists.
  [[nodiscard]] std::set<Form> forms_of(ValueId id) const {
    std::set<Form> all = tensors_[id].wanted;
    if (tensors_[id].own != float_form) all.insert(tensors_[id].own);
    return all;
  }

  /// FP16 products read floats too, so float16 is used only where it is free and safe.
  std::optional<Grid> grid_for(ValueId id, Form form) {
    const Group& group = groups_[ties_.group_of(slot(id, form))];
    if (form != half_form) {
      return integer_grid(forms[form], group.range.value_or(Range{}), scheme_);
    }
    if (group.needs_conversion) return std::nullopt;
    if (group.range && (!fits_float16(*group.range) || group.range->magnitude() < 0x1p-10F)) {
      return std::nullopt;
    }
    return Grid{DataType::float16};
  }

  static std::size_t narrow_input_count(const Layer& layer) {
    return is_plugin_layer(layer) ? layer.main().inputs.size()
                                  : std::max<std::size_t>(moved_by(layer).size(), 1);
  }

  void insert_layers() {
    NewValues values(graph_);
    std::vector<Layer> layers;
    std::map<std::size_t, ValueId> copies;  // By slot.
    const auto add_narrow = [&](const Grid& grid, ValueId from, ValueId to) {
      layers.push_back({.nodes = {{ops::Narrow::to(grid), {from}, {to}}}});
    };
    const auto add_copies = [&](ValueId id) {
      for (const Form form : tensors_[id].wanted) {
        const std::optional<Grid> grid = grid_for(id, form);
        if (!grid || form == tensors_[id].own) continue;
        add_narrow(*grid, id, copies[slot(id, form)] = values.like(id, name_of(grid->code)));
      }
    };

    for (const GraphPort& port : graph_.inputs) add_copies(port.value);
    for (std::size_t index = 0; index < graph_.layers.size(); ++index) {
      const std::size_t place = layers.size();
      Layer& layer = layers.emplace_back(std::move(graph_.layers[index]));
      for (ValueId& id : layer.nodes.front().inputs | std::views::take(narrow_input_count(layer))) {
        if (id == no_value) continue;
        const auto copy = copies.find(slot(id, read_forms_[index]));
        if (copy != copies.end()) id = copy->second;
      }
      const std::vector<ValueId> outputs = used_outputs(layer);
      for (const ValueId id : outputs) {
        const Wishes& tensor = tensors_[id];
        if (tensor.own == float_form || tensor.inherited) continue;
        if (const std::optional<Grid> grid = grid_for(id, tensor.own)) {
          const ValueId exact = values.like(id, "exact");
          std::ranges::replace(layers[place].nodes.back().outputs, id, exact);
          add_narrow(*grid, exact, id);
        }
      }
      std::ranges::for_each(outputs, add_copies);
    }
    graph_.layers = std::move(layers);
  }

  Graph& graph_;
  const std::set<std::size_t>& untied_;  ///< Layers that could move codes, and must not.
  const Scheme& scheme_;
  const Ranges& ranges_;
  Connections connections_;
  std::vector<bool> is_data_;
  std::vector<std::optional<InputWish>> wishes_;  ///< By layer.
  std::vector<Form> read_forms_;                  ///< By layer: of the data that its node reads.
  std::vector<Wishes> tensors_;                   ///< By value.
  Ties ties_;                                     ///< Of slots: a value in one form.
  std::map<std::size_t, Group> groups_;
};

}  // namespace

void place_grids(Graph& graph, std::span<const InputWish> wishes, const Scheme& scheme,
                 const Ranges& ranges) {
  std::set<std::size_t> untied;
  while (true) {
    GridPlacer placer(graph, wishes, scheme, ranges, untied);
    const std::set<std::size_t> harmful = placer.harmful_ties();
    if (harmful.empty()) {
      std::move(placer).place();
      return;
    }
    untied.insert(harmful.begin(), harmful.end());
  }
}

std::vector<ValueId> tensors_with_grids(const Graph& graph, std::span<const Product> products) {
  Ties ties(graph.values.size());
  for (const Layer& layer : graph.layers) {
    for (const ValueId input : moved_by(layer)) {
      for (const ValueId output : used_outputs(layer)) ties.tie(input, output);
    }
  }
  const Connections connections(graph);
  std::set<std::size_t> groups;
  for (const Product& product : products) {
    groups.insert(ties.group_of(product.input));
    for (const ValueId id : shortcuts_into(graph.layers[product.layer], connections)) {
      groups.insert(ties.group_of(id));
    }
  }
  for (const Layer& layer : graph.layers | std::views::filter(is_plugin_layer)) {
    std::vector<ValueId> ports = layer.inputs();
    std::ranges::copy(used_outputs(layer), std::back_inserter(ports));
    for (const ValueId id : ports) {
      if (is_float32(graph, connections, id)) groups.insert(ties.group_of(id));
    }
  }
  const std::vector<bool> is_data = find_data_values(graph);
  std::vector<ValueId> tensors;
  for (ValueId id = 0; id < graph.values.size(); ++id) {
    if (is_data[id] && groups.contains(ties.group_of(id))) tensors.push_back(id);
  }
  return tensors;
}

bool fits_float16(const Range& range) { return range.magnitude() <= 65504.0F / 2; }

}  // namespace tachy::quantize
