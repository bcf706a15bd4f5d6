#include "cli/trtexec_model.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>

#include "api/internals.hpp"
#include "api/model_file.hpp"
#include "api/quantization.hpp"
#include "base/error.hpp"
#include "cli/console.hpp"
#include "cli/trtexec_shapes.hpp"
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

ModelOutline outline_of_engine(const std::filesystem::path& path) {
  const Engine engine = load(path);
  return {Internals::state(engine)->model->graph.inputs, port_names(engine.outputs())};
}

ImportedModel import_for_trtexec(const ModelArguments& model) {
  const BuildOptions::State options = Internals::settings(model.options);
  return import_model(
      model.path,
      {.shapes = options.shapes, .outputs = options.output_names, .weights = options.weights});
}

/// TensorRT has types that no layer here computes in. FP32 stands in for them, as it does in a
/// bfloat16 model.
std::string_view layer_precision_for(std::string_view pattern, std::string_view type) {
  constexpr auto absent = std::to_array<std::string_view>(
      {"bf16", "fp8", "fp4", "int4", "uint8", "int32", "int64", "bool"});
  if (std::ranges::count(absent, type) == 0) return type;
  tell("warning",
       fmt::format("--layerPrecisions: no layer runs in {}, so '{}' is fp32", type, pattern));
  return "fp32";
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
      model.options.set("layer-precision",
                        fmt::format("{}={}", pattern, layer_precision_for(pattern, name)));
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
  model.options.set("allow-placeholders", "true");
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

  const ModelOutline outline = builds ? outline_model(model.path) : outline_of_engine(model.path);
  result.input_names = port_names(outline.inputs);
  result.output_names = builds && flags.has("output") ? flags.items("output") : outline.outputs;
  result.implicit_batch = flags.count("batch");
  if (!result.implicit_batch && (source == "deploy" || source == "uff")) result.implicit_batch = 1;
  model.shapes = read_trtexec_shapes(flags, outline.inputs, result.implicit_batch, source == "uff");
  if (!builds) return result;

  const bool serves_other_shapes =
      flags.has("minShapes") || flags.has("maxShapes") || flags.has("profile");
  if (source != "onnx" || !serves_other_shapes) {
    for (const auto& [name, shape] : model.shapes) model.options.set_shape(name, shape);
  }
  if (source == "deploy" && flags.has("model"))
    model.options.set("weights", flags.text("model").value_or(""));
  if (flags.has("output"))
    model.options.set("output-names", fmt::to_string(fmt::join(result.output_names, ",")));
  choose_precision(flags, model);
  return result;
}

}  // namespace tachy::cli
