#include "interop/tidl/network.hpp"

#include <algorithm>
#include <set>

#include "base/error.hpp"
#include "base/numbers.hpp"

namespace tachy::tidl {
namespace {

/// Of the C7x, on every device that TI gives a figure for.
constexpr double cycles_per_ms = 1e6;

bool is_same_layer(const NetLayer& a, const NetLayer& b) {
  const bool has_both = a.tidl_macs && b.tidl_macs;
  return a.type == b.type && a.output == b.output &&
         (!has_both || (a.tidl_macs == b.tidl_macs && a.name == b.name));
}

bool is_same_net(const Net& a, const Net& b) {
  return std::ranges::equal(a.layers, b.layers, is_same_layer);
}

/// Some rows of `whole`, as a reply quotes them, or a copy that was cut off.
bool is_excerpt(const Net& part, const Net& whole) {
  return !part.missing.empty() && part.layers.size() < whole.layers.size() &&
         std::ranges::all_of(
             part.layers,
             [&](const NetLayer& layer) {
               const auto own = std::ranges::find(whole.layers, layer.number, &NetLayer::number);
               return own != whole.layers.end() && is_same_layer(layer, *own);
             });
}

bool is_excerpt_of_any(const Net& part, std::span<const Reports> files) {
  return std::ranges::any_of(files, [&](const Reports& file) {
    return std::ranges::any_of(file.tables,
                               [&](const Net& whole) { return is_excerpt(part, whole); });
  });
}

/// Subgraphs have different outputs, and two imports of one model have the same.
bool is_same_model(const Net& a, const Net& b) {
  return a.layers.back().name == b.layers.back().name &&
         a.layers.front().name == b.layers.front().name;
}

/// A log prints a table again at each step, and a post may quote several imports.
std::vector<Net> distinct_subgraphs(std::span<const Reports> files, const Question& question,
                                    Origin& origin) {
  std::vector<std::vector<const Net*>> imports_of_subgraph;
  for (const Reports& file : files) {
    for (const Net& table : file.tables) {
      if (is_excerpt_of_any(table, files)) continue;
      auto imports =
          std::ranges::find_if(imports_of_subgraph, [&](const std::vector<const Net*>& known) {
            return is_same_model(*known.front(), table) || is_same_net(*known.front(), table);
          });
      if (imports == imports_of_subgraph.end()) imports = imports_of_subgraph.emplace(imports);
      const auto same = std::ranges::find_if(
          *imports, [&](const Net* known) { return is_same_net(*known, table); });
      if (same == imports->end()) {
        imports->push_back(&table);
      } else if (table.layers.front().tidl_macs) {
        *same = &table;
      }
    }
  }
  std::vector<Net> nets;
  std::size_t most = 1;
  for (const std::vector<const Net*>& imports : imports_of_subgraph) {
    std::vector<std::string> descriptions;
    descriptions.reserve(imports.size());
    for (const Net* net : imports) {
      descriptions.push_back(fmt::format("{} on {}", count_of(std::ssize(net->layers), "layer"),
                                         format_shape(net->layers.front().output)));
    }
    nets.push_back(*imports[choose_run("The text", descriptions, question, origin.notes)]);
    most = std::max(most, imports.size());
  }
  if (question.run > most) fail_invalid("--run: the last run in the reports is {}", most);
  return nets;
}

NetLayer* layer_numbered(Net& net, std::int64_t number) {
  const auto found = std::ranges::find(net.layers, number, &NetLayer::number);
  return found == net.layers.end() ? nullptr : &*found;
}

[[noreturn]] void fail_as_other_import(std::string_view path, std::string_view difference) {
  fail_invalid("{} is from another import than the layer table: {}", path, difference);
}

/// The first layer of a simulation that a table does not have in that form.
const NetLayer* first_stranger(Net& net, const Net& simulation) {
  const auto found = std::ranges::find_if(simulation.layers, [&](const NetLayer& simulated) {
    const NetLayer* const own = layer_numbered(net, simulated.number);
    if (own == nullptr) return net.missing.empty();
    return own->type != simulated.type ||
           (own->type == "Convolution" &&
            element_count(own->output) != element_count(simulated.output));
  });
  return found == simulation.layers.end() ? nullptr : &*found;
}

void add_simulation(std::vector<Net>& nets, const Net& simulation, const std::string& path,
                    Origin& origin) {
  const auto net = std::ranges::find_if(
      nets, [&](Net& each) { return first_stranger(each, simulation) == nullptr; });
  if (net == nets.end()) {
    const NetLayer& stranger = *first_stranger(nets.front(), simulation);
    fail_as_other_import(path, fmt::format("its layer {} is a {} of {}", stranger.number,
                                           stranger.type, format_shape(stranger.output)));
  }
  if (!simulation.missing.empty())
    origin.warnings.push_back(
        fmt::format("{} is cut off, so times are missing for {}", path, simulation.missing));
  for (const NetLayer& simulated : simulation.layers) {
    NetLayer* const own = layer_numbered(*net, simulated.number);
    if (own == nullptr) continue;
    own->groups = simulated.groups;
    own->precision = simulated.precision;
    own->bytes = simulated.bytes;
    own->weight_bytes = simulated.weight_bytes;
    own->time_ms = simulated.time_ms;
    if (!own->tidl_macs) own->tidl_macs = simulated.tidl_macs;
  }
}

void expect_one_simulation_each(std::span<const Reports> files) {
  std::vector<const Net*> earlier;
  for (const Reports& file : files) {
    if (!file.simulation) continue;
    const Net& net = *file.simulation;
    if (std::ranges::any_of(earlier, [&](const Net* other) {
          return is_same_net(net, *other) || is_excerpt(net, *other) || is_excerpt(*other, net);
        })) {
      fail_invalid("{} is a second simulation of the same layers; explain one at a time",
                   file.path);
    }
    earlier.push_back(&net);
  }
}

/// The median time of each layer. Subgraphs take turns, and differ in their layers.
std::vector<Net> timed_subgraphs(const Trace& trace) {
  constexpr auto number = &Inference::value_type::first;
  std::vector<std::vector<const Inference*>> groups;
  for (const Inference& inference : trace.inferences) {
    auto group = std::ranges::find_if(groups, [&](const std::vector<const Inference*>& known) {
      return std::ranges::equal(*known.front(), inference, {}, number, number);
    });
    if (group == groups.end()) group = groups.emplace(group);
    group->push_back(&inference);
  }
  std::vector<Net> nets;
  for (const std::vector<const Inference*>& group : groups) {
    Net& net = nets.emplace_back();
    for (std::size_t row = 0; row < group.front()->size(); ++row) {
      std::vector<double> cycles(group.size());
      std::ranges::transform(group, cycles.begin(), [&](const Inference* each) {
        return static_cast<double>((*each)[row].second);
      });
      std::ranges::sort(cycles);
      const double median = (cycles[(cycles.size() - 1) / 2] + cycles[cycles.size() / 2]) / 2;
      net.layers.push_back(
          {.number = (*group.front())[row].first, .time_ms = median / cycles_per_ms});
    }
  }
  return nets;
}

/// A trace has a row for each layer but those that only hold data.
bool is_trace_of(Net& net, const Net& timed) {
  const auto is_timed = [&](const NetLayer& layer) {
    return layer.is_data() ||
           std::ranges::count(timed.layers, layer.number, &NetLayer::number) != 0;
  };
  const auto is_known = [&](const NetLayer& layer) {
    return layer_numbered(net, layer.number) != nullptr;
  };
  return std::ranges::all_of(net.layers, is_timed) &&
         (!net.missing.empty() || std::ranges::all_of(timed.layers, is_known));
}

void add_trace(std::vector<Net>& nets, const std::vector<Net>& subgraphs, const std::string& path) {
  std::set<const Net*> traced;
  for (const Net& timed : subgraphs) {
    const auto net = std::ranges::find_if(
        nets, [&](Net& each) { return !traced.contains(&each) && is_trace_of(each, timed); });
    if (net == nets.end()) {
      const auto running = std::ranges::count(nets.front().layers, false, &NetLayer::is_data);
      fail_invalid(
          "{} is cut off, or from another import than the layer table: it times {}, and the table "
          "has {} that run",
          path, count_of(std::ssize(timed.layers), "layer"), running);
    }
    traced.insert(&*net);
    for (NetLayer& layer : net->layers) layer.time_ms = 0;
    for (const NetLayer& layer : timed.layers) {
      if (NetLayer* const own = layer_numbered(*net, layer.number)) own->time_ms = layer.time_ms;
    }
  }
}

/// An output of the network is listed under its input's name.
bool has_own_name(const NetLayer& layer) { return layer.type != "Data" || !layer.output.empty(); }

void add_names(std::vector<Net>& nets, const std::map<std::int64_t, std::string>& names,
               const std::string& path) {
  const auto net = std::ranges::find_if(nets, [&](const Net& each) {
    return std::ranges::all_of(each.layers, [&](const NetLayer& layer) {
      const auto name = names.find(layer.number);
      return name != names.end() && (!has_own_name(layer) || name->second.ends_with(layer.name));
    });
  });
  if (net == nets.end()) fail_as_other_import(path, "its layers have other names");
  for (NetLayer& layer : net->layers) {
    if (has_own_name(layer)) layer.name = names.at(layer.number);
  }
}

}  // namespace

std::optional<Reports> read_reports(std::string_view text) {
  Reports reports{.simulation = read_simulation(text), .trace = read_trace(text)};
  if (!reports.simulation) reports.tables = read_tables(text);
  if (reports.simulation || reports.trace || !reports.tables.empty()) return reports;
  reports.names = read_layer_names(text);
  if (reports.names) return reports;
  return std::nullopt;
}

std::vector<Net> join_reports(std::span<const Reports> files, const Question& question,
                              Origin& origin) {
  std::vector<Net> nets = distinct_subgraphs(files, question, origin);
  const bool has_tables = !nets.empty();
  expect_one_simulation_each(files);
  std::string source_of_times;
  for (const Reports& file : files) {
    if (!file.simulation) continue;
    if (has_tables) {
      add_simulation(nets, *file.simulation, file.path, origin);
    } else {
      nets.push_back(*file.simulation);
    }
    source_of_times = "Times are those of TI's simulator, and were not measured.";
  }
  bool is_traced = false;
  for (const Reports& file : files) {
    if (!file.trace) continue;
    if (std::exchange(is_traced, true))
      fail_invalid("{} is a second trace; explain one run at a time", file.path);
    if (nets.empty()) {
      nets = timed_subgraphs(*file.trace);
    } else {
      add_trace(nets, timed_subgraphs(*file.trace), file.path);
    }
    for (const std::string& warning : file.trace->warnings)
      origin.warnings.push_back(file.path + ": " + warning);
    source_of_times = fmt::format("Times are the medians of the trace's {}, at 1 GHz.",
                                  count_of(std::ssize(file.trace->inferences), "table"));
  }
  if (nets.empty()) {
    fail_invalid(
        "{}: this list of TIDL's layers has only their names; give it with the layer table, a "
        "trace or the simulator's CSV",
        files.front().path);
  }
  for (const Reports& file : files) {
    if (file.names) add_names(nets, *file.names, file.path);
  }
  if (!source_of_times.empty()) origin.notes.push_back(source_of_times);
  return nets;
}

}  // namespace tachy::tidl
