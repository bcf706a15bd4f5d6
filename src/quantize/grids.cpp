#include "quantize/grids.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <utility>

#include "graph/new_values.hpp"
#include "ops/narrow.hpp"
#include "quantize/data_flow.hpp"
#include "quantize/weight_codes.hpp"

namespace tachy::quantize {
namespace {

/// How much wider than its own range a tensor's shared grid may be, for each integer form: two of 8
/// bits may go, and five of 16.
constexpr std::array most_widening{4.0F, 32.0F};

float span_of(const Range& range) { return std::max(range.high, 0.0F) - std::min(range.low, 0.0F); }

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
  GridPlacer(Graph& graph, Forms forms, const Scheme& scheme, const Ranges& ranges)
      : graph_(graph),
        forms_(std::move(forms)),
        scheme_(scheme),
        ranges_(ranges),
        connections_(graph) {
    for (ValueId id = 0; id < forms_.tensors.size(); ++id) join_groups(id);
  }

  /// The layers that tie a tensor to a grid on which it would lose too many bits.
  [[nodiscard]] std::set<std::size_t> harmful_ties() {
    std::set<std::size_t> harmful;
    for (std::size_t index = 0; index < graph_.layers.size(); ++index) {
      const Layer& layer = graph_.layers[index];
      const Form form = forms_.read[index];
      if (moved_by(layer).empty() || form >= half_form) continue;
      const auto suffers = [&](ValueId id) {
        const Range* range = range_of(id);
        if (range == nullptr || !is_read(id, form)) return false;
        const Range shared = group_of(id, form).range.value_or(*range);
        return span_of(shared) > most_widening.at(form) * span_of(*range) && span_of(*range) > 0;
      };
      if (std::ranges::any_of(moved_by(layer), suffers) ||
          std::ranges::any_of(used_outputs(layer), suffers)) {
        harmful.insert(index);
      }
    }
    return harmful;
  }

  void insert_layers() && {
    NewValues values(graph_);
    std::vector<Layer> layers;
    std::map<std::size_t, ValueId> copies;  // By slot.
    const auto twin_of = [&](ValueId id, std::string_view role) {
      const ValueId twin = values.like(id, role);
      graph_.values[twin].factors = graph_.values[id].factors;
      return twin;
    };
    const auto add_narrow = [&](const Grid& grid, ValueId from, ValueId to) {
      layers.push_back({.nodes = {{ops::Narrow::to(grid), {from}, {to}}}});
    };
    const auto add_copies = [&](ValueId id) {
      for (const Form form : forms_.tensors[id].wanted) {
        const std::optional<Grid> grid = grid_for(id, form);
        if (!grid || form == forms_.tensors[id].own) continue;
        add_narrow(*grid, id, copies[slot(id, form)] = twin_of(id, name_of(grid->code)));
      }
    };

    for (const GraphPort& port : graph_.inputs) add_copies(port.value);
    for (std::size_t index = 0; index < graph_.layers.size(); ++index) {
      const std::size_t place = layers.size();
      Layer& layer = layers.emplace_back(std::move(graph_.layers[index]));
      for (ValueId& id : layer.nodes.front().inputs | std::views::take(narrow_input_count(layer))) {
        if (id == no_value) continue;
        const auto copy = copies.find(slot(id, forms_.read[index]));
        if (copy != copies.end()) id = copy->second;
      }
      const std::vector<ValueId> outputs = used_outputs(layer);
      for (const ValueId id : outputs) {
        const TensorForms& tensor = forms_.tensors[id];
        if (tensor.own == float_form || tensor.inherited) continue;
        if (const std::optional<Grid> grid = grid_for(id, tensor.own)) {
          const ValueId exact = twin_of(id, "exact");
          std::ranges::replace(layers[place].nodes.back().outputs, id, exact);
          add_narrow(*grid, exact, id);
        }
      }
      std::ranges::for_each(outputs, add_copies);
    }
    graph_.layers = std::move(layers);
  }

 private:
  struct Group {
    std::optional<Range> range;
    bool needs_conversion = false;
  };

  Group& group_of(ValueId id, Form form) { return groups_[forms_.ties.group_of(slot(id, form))]; }

  [[nodiscard]] const Range* range_of(ValueId id) const {
    return entry_for(ranges_, graph_.values[id].name);
  }

  /// A grid spans what is read from it. What a Slice or a MaxPool drops may as well be clipped.
  void join_groups(ValueId id) {
    const TensorForms& tensor = forms_.tensors[id];
    for (const Form form : forms_of(id)) {
      Group& group = group_of(id, form);
      group.needs_conversion |= form != tensor.own;
      if (const Range* range = range_of(id); range != nullptr && is_read(id, form)) {
        group.range = group.range.value_or(*range).joined(*range);
      }
    }
  }

  [[nodiscard]] bool is_read(ValueId id, Form form) const {
    const TensorForms& tensor = forms_.tensors[id];
    const bool serves_others =
        tensor.has_other_readers || forms_of(id).size() > 1 || connections_.is_output(id);
    return tensor.consumed.contains(form) || (form == tensor.own && serves_others);
  }

  /// The narrow forms in which the tensor exists.
  [[nodiscard]] std::set<Form> forms_of(ValueId id) const {
    std::set<Form> all = forms_.tensors[id].wanted;
    if (forms_.tensors[id].own != float_form) all.insert(forms_.tensors[id].own);
    return all;
  }

  /// FP16 products read floats too, so float16 is used only where it is free and safe.
  std::optional<Grid> grid_for(ValueId id, Form form) {
    const Group& group = group_of(id, form);
    if (form != half_form) {
      return integer_grid(form_types.at(form), group.range.value_or(Range{}), scheme_);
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

  Graph& graph_;
  Forms forms_;
  const Scheme& scheme_;
  const Ranges& ranges_;
  Connections connections_;
  std::map<std::size_t, Group> groups_;  ///< By the group of a slot.
};

}  // namespace

void place_grids(Graph& graph, std::span<const InputWish> wishes, const Scheme& scheme,
                 const Ranges& ranges) {
  std::set<std::size_t> untied;
  while (true) {
    GridPlacer placer(graph, choose_forms(graph, wishes, scheme, ranges, untied), scheme, ranges);
    const std::set<std::size_t> harmful = placer.harmful_ties();
    if (harmful.empty()) {
      std::move(placer).insert_layers();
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
