#include "tasks/hub_config.hpp"

#include <algorithm>
#include <array>

#include <nlohmann/json.hpp>

#include "base/error.hpp"
#include "base/json_depth.hpp"
#include "base/text.hpp"
#include "pictures/picture_file.hpp"
#include "tasks/class_names.hpp"
#include "tasks/picture_options.hpp"
#include "tasks/presets.hpp"

namespace tachy {
namespace {

using nlohmann::json;

constexpr std::string_view model_config = "config.json";
constexpr std::string_view processor_config = "preprocessor_config.json";

bool holds_file(const std::filesystem::path& folder, std::string_view name) {
  std::error_code missing;
  return is_regular_file(folder / name, missing);
}

/// A repository on the Hub keeps its exports in onnx/, below the configs.
std::filesystem::path folder_of_configs(const std::filesystem::path& model_file) {
  std::error_code failure;
  const auto folder = absolute(model_file, failure).lexically_normal().parent_path();
  const bool has_own = holds_file(folder, model_config) || holds_file(folder, processor_config);
  return !has_own && folder.filename() == "onnx" ? folder.parent_path() : folder;
}

/// model.onnx, or a variant such as model_fp16.onnx or model_qint8_arm64.onnx.
bool has_hub_name(const std::filesystem::path& model_file) {
  constexpr auto variants = std::to_array<std::string_view>(
      {"bf16", "bnb4", "fp16", "fp32", "int8", "o1", "o2", "o3", "o4", "optimized", "q4", "q4f16",
       "q8", "qint8", "quantized", "quint8", "uint8"});
  const std::string stem = lower_case(model_file.stem().string());
  const std::vector<std::string_view> words = split_fields(stem, "_-.");
  return !words.empty() && words[0] == "model" &&
         (words.size() == 1 || std::ranges::count(variants, words[1]) != 0);
}

/// A folder of downloads may hold one model's config among many models.
bool owns_configs(const std::filesystem::path& model_file, const std::filesystem::path& folder) {
  std::error_code failure;
  const bool is_in_onnx_folder =
      absolute(model_file, failure).lexically_normal().parent_path() != folder;
  if (is_in_onnx_folder || has_hub_name(model_file)) return true;
  std::filesystem::directory_iterator entry(folder, failure);
  for (; !failure && entry != std::filesystem::directory_iterator(); entry.increment(failure)) {
    const std::filesystem::path name = entry->path().filename();
    const bool is_hidden = name.string().starts_with('.');
    if (extension_of(name) == ".onnx" && !is_hidden && name != model_file.filename()) return false;
  }
  return !failure;
}

/// Empty if there is no such file.
json read_hub_file(const std::filesystem::path& folder, std::string_view name) {
  if (!holds_file(folder, name)) return json::object();
  json document = json::parse(read_text(folder / name), nullptr, /*allow_exceptions=*/false);
  if (!document.is_object()) fail_invalid("{} is no JSON object", name);
  check_json_depth(document);
  return document;
}

/// Early configs of timm have the keys of `pretrained_cfg` at the top.
const json* timm_part(const json& config) {
  if (config.contains("pretrained_cfg")) return &config.at("pretrained_cfg");
  return config.contains("architecture") && config.contains("input_size") ? &config : nullptr;
}

/// A backbone keeps the labels of the classifier that it came from.
bool has_head_for(const json& config, std::string_view task) {
  const auto is_for_it = [&](const json& name) {
    return name.get<std::string>().find(task) != std::string::npos;
  };
  return std::ranges::any_of(config.value("architectures", json::array({"ForImageClassification"})),
                             is_for_it);
}

Head head_of_transformers(const json& config) {
  constexpr auto with_softmax =
      std::to_array<std::string_view>({"detr", "table-transformer", "yolos"});
  constexpr auto with_sigmoids = std::to_array<std::string_view>(
      {"conditional_detr", "d_fine", "dab-detr", "deformable_detr", "rt_detr", "rt_detr_v2"});
  const std::string type = config.value("model_type", "");
  if (std::ranges::count(with_softmax, type) != 0) return Head::detr;
  if (std::ranges::count(with_sigmoids, type) != 0) return Head::deformable_detr;
  fail_unsupported("Tachy does not know the 'head' of the detector '{}'", type);
}

Postprocessing classes_of(const json& config) {
  Postprocessing settings;
  const bool detects = has_head_for(config, "ForObjectDetection");
  if (config.contains("id2label") && (detects || has_head_for(config, "ForSemanticSegmentation"))) {
    return {detects ? ModelTask::detect : ModelTask::semantic,
            detects ? std::optional(head_of_transformers(config)) : std::nullopt,
            parse_class_names(config.at("id2label").dump())};
  }
  if (config.contains("id2label") && has_head_for(config, "ForImageClassification")) {
    settings.class_names = parse_class_names(config.at("id2label").dump());
    settings.is_multi_label = config.value("problem_type", json()) == "multi_label_classification";
    // A lone label's score is that of the second of two classes, and the first has no name.
    if (settings.class_names.size() == 1) return {};
  } else if (timm_part(config) != nullptr) {
    const auto classes = config.value("num_classes", std::size_t{0});
    if (config.contains("label_names")) {
      settings.class_names = parse_class_names(config.at("label_names").dump());
    } else if (classes == imagenet_names().size()) {
      settings.class_names = imagenet_names();  // As timm itself takes it.
    } else if (classes > 1) {
      settings.task = ModelTask::classify;
    }
  }
  if (!settings.class_names.empty()) settings.task = ModelTask::classify;
  return settings;
}

/// Runs `use`, and turns what is wrong with a config into a note.
template <class Use>
void try_config(std::string_view part, std::vector<std::string>& notes, const Use& use) {
  const auto note = [&](std::string_view cause) {
    notes.push_back(fmt::format("the config beside the model does not give {}: {}", part, cause));
  };
  try {
    use();
  } catch (const json::exception& error) {
    const std::string_view message = error.what();  // It starts with a code in brackets.
    note(trim(message.substr(message.find(']') + 1)));
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    note(error.what());
  }
}

void apply_preprocessing(const std::filesystem::path& folder, CompiledModel& model,
                         std::vector<std::string>& notes) {
  const json config = read_hub_file(folder, model_config);
  const json* const timm = timm_part(config);
  if (timm == nullptr && !holds_file(folder, processor_config)) return;
  PictureOptions options{
      .input = timm != nullptr
                   ? timm_preprocessing(*timm, plain_preprocessing(model).size)
                   : transformers_preprocessing(read_hub_file(folder, processor_config), config,
                                                plain_preprocessing(model).size),
      .describes_training = true};
  std::vector<std::string> hints;  // They are about what users mistype.
  apply_picture_options(options, model, hints);
  notes.push_back(fmt::format("pictures are prepared as the {} beside the model says",
                              timm != nullptr ? model_config : processor_config));
}

void apply_classes(const std::filesystem::path& folder, CompiledModel& model,
                   std::vector<std::string>& notes) {
  const json config = read_hub_file(folder, model_config);
  if (config.value("problem_type", json()) == "regression") {
    model.postprocessing.task = ModelTask::none;
    notes.emplace_back("the config beside the model says 'regression', so outputs stay tensors");
    return;
  }
  const Postprocessing settings = classes_of(config);
  if (!settings.task) return;
  // An export may end before the classifier, or be of another model.
  const auto classes = settings.class_names.empty() ? config.at("num_classes").get<std::int64_t>()
                                                    : std::ssize(settings.class_names);
  const auto has_classes = [&](const GraphPort& port) {
    return !port.axes ||
           (port.axes->size() == 2 && port.axes->back().size.value_or(classes) == classes);
  };
  if (settings.task == ModelTask::classify &&
      std::ranges::none_of(model.graph.outputs, has_classes)) {
    fail_invalid("no output is a row of its {} classes", classes);
  }
  apply_picture_options({.postprocessing = settings}, model, notes);
}

}  // namespace

void apply_hub_config(const std::filesystem::path& model_file, HubParts wanted,
                      CompiledModel& model, std::vector<std::string>& notes) {
  if (!preprocessing_of(model)) return;
  const std::filesystem::path folder = folder_of_configs(model_file);
  if (!holds_file(folder, model_config) && !holds_file(folder, processor_config)) return;
  if (!owns_configs(model_file, folder)) {
    notes.emplace_back(
        "the config beside the model is not used, since it may be that of another model there; if "
        "it is this one's, give the two a folder of their own");
    return;
  }
  if (wanted.postprocessing)
    try_config("the classes", notes, [&] { apply_classes(folder, model, notes); });
  if (wanted.pictures) {
    try_config("the preprocessing", notes, [&] { apply_preprocessing(folder, model, notes); });
  }
}

}  // namespace tachy
