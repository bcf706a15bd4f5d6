#include "cli/trtexec_model.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <fnmatch.h>

#include "api/internals.hpp"
#include "api/model_file.hpp"
#include "api/quantization.hpp"
#include "base/error.hpp"
#include "cli/command_line.hpp"
#include "cli/console.hpp"
#include "graph/fixed_port.hpp"
#include "import/refusals.hpp"
#include "media/text_file.hpp"
#include "passes/pipeline.hpp"
#include "quantize/assignment.hpp"
#include "quantize/tables.hpp"
#include "tachy/plugins.hpp"

namespace tachy::cli {
namespace {

/// The flag that names what to run. giexec's --engine does so only if no other does.
std::string_view source_flag(const TrtexecFlags& flags) {
  if (flags.has("loadEngine")) return "loadEngine";
  std::vector<std::string_view> given{"onnx", "deploy", "uff"};
  std::erase_if(given, [&](std::string_view flag) { return !flags.has(flag); });
  if (given.size() == 1) return given.front();
  if (given.empty() && flags.has("engine")) return "engine";
  refuse_call("expected one of --onnx, --deploy, --uff and --loadEngine");
}

/// A name may be a pattern.
NamedShapes shapes_in(TrtexecFlags& flags, std::string_view flag,
                      std::span<const GraphPort> inputs) {
  NamedShapes shapes;
  for (const auto& [name, sizes] : flags.named_items(flag)) {
    Shape shape;
    try {
      shape = parse_shape(sizes);
    } catch (const Error&) {
      refuse_flag(flag, "sizes such as 1x3x224x224", sizes);
    }
    bool is_found = false;
    for (const GraphPort& port : inputs) {
      if (port.name != name && ::fnmatch(name.c_str(), port.name.c_str(), 0) != 0) continue;
      if (port.name == name || !shapes.contains(port.name)) shapes[port.name] = shape;
      is_found = true;
    }
    if (!is_found)
      fail_invalid("--{}: there is no input '{}'; the model has {}", flag, name,
                   list_names(inputs));
  }
  return shapes;
}

/// --uffInput gives channels first, unless --uffNHWC, whatever the order in the file.
void add_uff_inputs(TrtexecFlags& flags, std::span<const GraphPort> inputs, std::int64_t batch,
                    NamedShapes& shapes) {
  for (const std::string& value : flags.texts("uffInput")) {
    const std::vector<std::string_view> fields = split_fields(value, ",");
    Shape shape{batch};
    for (std::size_t index = 1; index < fields.size(); ++index)
      shape.push_back(number_in<std::int32_t>(fields[index]).value_or(0));
    if (shape.size() < 2 || std::ranges::min(shape) < 1)
      refuse_flag("uffInput", "NAME,C,H,W", value);
    const auto port = std::ranges::find(inputs, fields.front(), &GraphPort::name);
    if (port == inputs.end())
      fail_invalid("--uffInput: there is no input '{}'; the model has {}", fields.front(),
                   list_names(inputs));
    std::vector<PortAxis> axes = port->axes.value_or(std::vector<PortAxis>(shape.size()));
    axes.front() = {};
    if (shape.size() == 4 && axes.size() == 4 && !flags.is_on("uffNHWC")) {
      const Shape channels_last{batch, shape[2], shape[3], shape[1]};
      const bool is_channels_first = axes[1].size == shape[1] && !admits(axes, channels_last);
      if (!is_channels_first && (admits(axes, channels_last) || !admits(axes, shape)))
        shape = channels_last;
    }
    // Three sizes are required even of an input that has fewer.
    for (auto one = shape.end();
         shape.size() > axes.size() &&
         (one = std::find(shape.begin() + 1, shape.end(), 1)) != shape.end();) {
      shape.erase(one);
    }
    shapes.emplace(port->name, shape);
  }
}

void expect_batch(const NamedShapes& shapes, std::int64_t batch) {
  for (const auto& [name, shape] : shapes) {
    if (shape.empty() || shape.front() == batch) continue;
    throw UsageError(fmt::format("--batch is {}, but '{}' is given as {}; leave one of them out",
                                 batch, name, format_shape(shape)));
  }
}

/// As in trtexec, a size that nothing gives is 1.
void complete_with_ones(std::span<const GraphPort> inputs, std::optional<std::int64_t> batch,
                        NamedShapes& shapes) {
  for (const GraphPort& port : inputs) {
    if (shapes.contains(port.name) || !port.axes) continue;
    std::vector<PortAxis> axes = *port.axes;
    if (batch && !axes.empty()) axes.front().size = batch;
    Shape& shape = shapes[port.name];
    for (const PortAxis& axis : axes) shape.push_back(axis.size.value_or(1));
    if (std::ranges::any_of(axes, [](const PortAxis& axis) { return !axis.size; })) {
      tell("warning", fmt::format("input '{}' has late sizes and no --shapes, so it is {}",
                                  port.name, format_shape(shape)));
    }
  }
}

ImportedModel import_for_trtexec(const ModelArguments& model) {
  const BuildOptions::State options = Internals::settings(model.options);
  return import_model(
      model.path,
      {.shapes = options.shapes, .outputs = options.output_names, .weights = options.weights});
}

/// Scripts for TensorRT also name softmaxes, norms and layers of other exports, and trtexec allows
/// that.
void choose_layer_precisions(TrtexecFlags& flags, ModelArguments& model) {
  auto rules = flags.named_items("layerPrecisions");
  if (rules.empty()) return;
  // Here the last match wins, and there '*' is only a default.
  std::ranges::stable_partition(rules, [](const auto& rule) { return rule.first == "*"; });
  Graph graph = import_for_trtexec(model).graph;
  with_context([&] { return model.path.string(); }, [&] { passes::optimize(graph); });
  std::vector<std::size_t> layers = quantize::find_look_ups(graph);
  for (const quantize::Product& product : quantize::find_products(graph).narrowable)
    layers.push_back(product.layer);

  std::vector<std::string> idle;
  for (const auto& [pattern, name] : rules) {
    const quantize::Scheme scheme{.layer_precisions = {{pattern}}};
    const auto is_named = [&](std::size_t layer) {
      return quantize::precision_by_name(graph, graph.layers[layer], scheme).has_value();
    };
    if (std::ranges::any_of(layers, is_named)) {
      model.options.set("layer-precision", fmt::format("{}={}", pattern, name));
    } else {
      idle.push_back(pattern);
    }
  }
  if (idle.empty()) return;
  tell("warning", fmt::format("no effect: --layerPrecisions for '{}'; no layer with weights that "
                              "can be narrow has such a name",
                              fmt::join(idle, "', '")));
}

void choose_precision(TrtexecFlags& flags, ModelArguments& model) {
  const std::vector<std::string_view> narrowing{"fp16", "half2", "int8", "best", "layerPrecisions"};
  if (std::ranges::none_of(narrowing, [&](std::string_view flag) { return flags.has(flag); }))
    return;
  // A quantized model has precisions of its own; trtexec needs these flags only to allow them.
  if (format_of_file(model.path) == ModelFormat::onnx &&
      form_of(import_for_trtexec(model).graph) == ModelForm::quantized) {
    return;
  }
  if (flags.is_either_on("int8", "best")) {
    model.options.set_precision(Precision::int8);
    if (const auto data = flags.text("calib")) model.options.set_calibration(*data);
  } else if (flags.is_either_on("fp16", "half2")) {
    model.options.set_precision(Precision::fp16);
  }
  Internals::change(model.options, [](BuildOptions::State& next) {
    next.quantization.allows_placeholders = true;
  });
  choose_layer_precisions(flags, model);
}

}  // namespace

TrtexecModel read_trtexec_model(TrtexecFlags& flags) {
  const std::string_view source = source_flag(flags);
  const bool builds = source != "loadEngine" && source != "engine";
  TrtexecModel result{
      .arguments = {.path = flags.text(source).value_or("")},
      .save_to = flags.text(builds && !flags.has("saveEngine") ? "engine" : "saveEngine")};
  ModelArguments& model = result.arguments;
  for (const std::string_view flag : {"plugins", "staticPlugins", "dynamicPlugins"}) {
    for (const std::string& library : flags.texts(flag)) {
      load_plugin(library);
      model.options.set("plugin", library);
    }
  }
  if (builds == is_engine_file(model.path)) {
    fail_invalid("{}: {}", model.path.string(),
                 builds ? "this is an engine; give it as --loadEngine"
                        : "this is no Tachy engine; one from TensorRT cannot run here, so build "
                          "from its model");
  }

  const std::vector<GraphPort> inputs =
      builds ? outline_model(model.path).inputs
             : Internals::state(load(model.path))->model->graph.inputs;
  result.implicit_batch = flags.count("batch");
  model.shapes = shapes_in(flags, flags.has("shapes") ? "shapes" : "optShapes", inputs);
  if (result.implicit_batch) expect_batch(model.shapes, *result.implicit_batch);
  if (!result.implicit_batch && (source == "deploy" || source == "uff")) result.implicit_batch = 1;
  if (source == "uff")
    add_uff_inputs(flags, inputs, result.implicit_batch.value_or(1), model.shapes);
  complete_with_ones(inputs, result.implicit_batch, model.shapes);
  if (!builds) return result;

  if (source != "onnx" || !(flags.has("minShapes") || flags.has("maxShapes"))) {
    for (const auto& [name, shape] : model.shapes) model.options.set_shape(name, shape);
  }
  if (source == "deploy" && flags.has("model"))
    model.options.set("weights", flags.text("model").value_or(""));
  if (flags.has("output"))
    model.options.set("output-names", fmt::to_string(fmt::join(flags.items("output"), ",")));
  choose_precision(flags, model);
  return result;
}

}  // namespace tachy::cli
