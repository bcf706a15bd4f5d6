// A model for TIDL, and the options with which TI's tools compile it.
#include <algorithm>
#include <set>
#include <utility>

#include "api/export/export_job.hpp"
#include "base/error.hpp"
#include "export/cut.hpp"
#include "export/tidl/placement.hpp"
#include "export/words.hpp"
#include "interop/tensorrt/engine_file.hpp"
#include "interop/tidl/config_writer.hpp"
#include "passes/passes.hpp"
#include "quantize/assignment.hpp"
#include "quantize/quantizer.hpp"

namespace tachy {
namespace {

/// TI advises 50, and runs the model on each of them 50 times.
constexpr std::size_t most_frames = 50;

/// Those of the layers that neither the user nor the accuracy guard has widened.
std::set<ValueId> find_int8_weights(const ExportJob& job) {
  const Graph& graph = job.graph;
  const quantize::Quantizer checks_patterns(graph, job.asked);
  const auto& file = job.record().calibration;
  std::set<ValueId> weights;
  for (const quantize::LinearLayer& linear : quantize::find_linear_layers(graph).quantizable) {
    const quantize::Scheme& scheme = file ? file->scheme : job.asked;
    const bool was_widened =
        file && file->calibration.widened.contains(graph.values[linear.result].name);
    const Precision precision =
        quantize::precision_by_name(graph, graph.layers[linear.layer], scheme)
            .value_or(was_widened ? Precision::int16 : scheme.precision);
    if (precision == Precision::int8) weights.insert(linear.weights);
  }
  return weights;
}

bool has_float_weights(const Graph& graph, const Node& node) {
  if (!node.op->traits().takes_quantized_weights) return false;
  const Tensor& weights = graph.values[node.inputs[1]].constant;
  return weights && weights.type() == DataType::float32;
}

/// An even share of the calibration files that TI's example can read.
std::vector<std::filesystem::path> frames_for(const ExportJob& job) {
  std::set<std::filesystem::path> seen;
  std::vector<std::filesystem::path> all;
  for (const std::filesystem::path& file : job.record().data_files) {
    if (exporter::is_among(extension_of(file), ".jpg .jpeg .png .npz") &&
        seen.insert(file).second) {
      all.push_back(file);
    }
  }
  std::vector<std::filesystem::path> frames;
  const std::size_t count = std::min(all.size(), most_frames);
  for (std::size_t index = 0; index < count; ++index) {
    std::error_code failure;
    frames.push_back(proximate(all[index * all.size() / count],
                               absolute(job.output, failure).parent_path(), failure));
  }
  return frames;
}

void note_pictures(const std::optional<Preprocessing>& pictures, Log& log) {
  if (!pictures) {
    log.note(
        "the options hold no preprocessing; for pictures, give --mean and --scale, or --preset");
  } else if (pads(pictures->fit)) {
    log.warn(
        "TI's tools stretch pictures, and this model wants them letterboxed; have them "
        "calibrate on pictures that are letterboxed already");
  } else if (pictures->colours != Colours::rgb) {
    log.warn(
        "TI's Python example gives a model RGB pictures, which this one does not take; have "
        "it calibrate on .npz files, as 'tachy run --save-input' writes them");
  }
}

/// Gives a float model's layers the precisions that TIDL is to give them.
void choose_precisions(const ExportJob& job, const std::vector<bool>& is_in_head, ModelFile& whole,
                       tidl::Compilation& compilation) {
  const Precision asked = job.asked.precision;
  const std::set<ValueId> int8_weights = find_int8_weights(job);
  const auto has_wide_weights = [&](const quantize::LinearLayer& linear) {
    return !int8_weights.contains(linear.weights);
  };
  const bool is_mixed =
      job.record().calibration ||
      std::ranges::any_of(quantize::find_linear_layers(job.graph).quantizable, has_wide_weights);
  for (std::size_t index = 0; index < is_in_head.size(); ++index) {
    const Node& node = whole.graph.layers[index].main();
    if (is_in_head[index] || asked == Precision::fp32 ||
        !node.op->traits().takes_quantized_weights) {
      continue;
    }
    const bool is_int8 = !is_mixed || int8_weights.contains(node.inputs[1]);
    whole.translation.precisions[index] = is_int8 ? Precision::int8 : Precision::int16;
  }
  const bool has_int8 = !int8_weights.empty() || asked == Precision::int8;
  if (!has_int8) compilation.bits = asked == Precision::fp32 ? 32 : 16;
  if (has_int8 && is_mixed) {
    auto [features, weights] = exporter::find_wide_tensors(whole.graph, int8_weights, is_in_head);
    compilation.wide_features = std::move(features);
    compilation.wide_weights = std::move(weights);
  }
  if (has_int8 && !job.record().calibration) {
    job.job.log().note(
        "with --calibration DATA, the options also name the layers that need 16 bits");
  }
}

}  // namespace

Package package_for_tidl(const ExportJob& job) {
  Graph graph = job.graph;
  passes::unfuse_epilogues(graph);
  const std::vector<bool> is_in_head = exporter::find_decoding_head(graph);
  ModelFile whole = job.translate(job.output, graph, /*lists_scales=*/false);
  const std::vector<exporter::OnnxNode>& nodes = whole.translation.model.graph.nodes;
  tidl::Compilation compilation{
      .model = job.output.filename(),
      .is_asymmetric = !job.target.arithmetic->per_tensor,
      .is_quantized = std::ranges::count(nodes, "DequantizeLinear", &exporter::OnnxNode::op) != 0,
      .pictures = job.compiled().preprocessing,
      .frames = frames_for(job)};
  if (job.options.qdq && !compilation.is_quantized) {
    fail_invalid("--qdq has no scales to write; give --calibration DATA");
  }
  for (const exporter::OnnxNode& node : nodes) {
    if (!node.layer) continue;
    const bool lacks_scales = job.options.qdq && !is_in_head[*node.layer] &&
                              has_float_weights(graph, graph.layers[*node.layer].main());
    if (lacks_scales) {
      job.job.log().warn(
          fmt::format("'{}' is not INT8, so it will run on the Arm cores", node.name));
    }
    if (lacks_scales || is_in_head[*node.layer]) compilation.denied_nodes.push_back(node.name);
  }

  Package package;
  const auto add_config = [&](std::string_view ending, std::string text) {
    const std::filesystem::path path = beside(job.output, ending);
    package.texts.push_back({{path, FileContent::tidl_config, "a TIDL config"}, std::move(text)});
    return path;
  };
  if (!compilation.is_quantized) {
    choose_precisions(job, is_in_head, whole, compilation);
    note_pictures(compilation.pictures, job.job.log());
  }
  package.models.push_back(std::move(whole));
  const auto options = add_config(".tidl.yaml", tidl::format_python_options(compilation));
  package.report.commands.push_back(
      {"With edgeai-tidl-tools",
       "python3 runtimes/examples/python/basic_example/basic_example.py --compile --config " +
           tensorrt::shell_word(options.string())});
  if (compilation.is_quantized) return package;

  // The importer can only leave the head out.
  if (std::vector<Graph> parts = exporter::cut_off_tail(graph, is_in_head); parts.size() == 2) {
    for (const GraphPort& port : parts.front().outputs)
      compilation.body_outputs.push_back(port.name);
    package.models.push_back(job.translate_tail(std::move(parts.back())));
    package.models.back().lead = std::move(parts.front());
  }
  const auto config = add_config(".tidl.txt", tidl::format_import_config(compilation));
  package.report.commands.push_back(
      {fmt::format("Or with the importer of TIDL-RT, in the export's folder, once {} lists your "
                   "calibration pictures",
                   tidl::frame_list_of(compilation.model).string()),
       "tidl_model_import.out " + tensorrt::shell_word(config.filename().string())});
  return package;
}

}  // namespace tachy
