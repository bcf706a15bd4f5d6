// The files that Hugging Face's Transformers and timm save beside a model: config.json and
// preprocessor_config.json.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include <nlohmann/json_fwd.hpp>

#include "pictures/preprocessing.hpp"

namespace tachy {

struct HubParts {
  bool pictures = true;        ///< The preprocessing.
  bool postprocessing = true;  ///< The task and the names.
};

/// For a model that takes pictures. A config that does not suit it, or that asks for more than
/// `Preprocessing` can say, is not used, and costs a note.
void apply_hub_config(const std::filesystem::path& model_file, HubParts wanted,
                      CompiledModel& model, std::vector<std::string>& notes);

// These two throw an `Error` on what the options cannot say, and nlohmann's exception on a key that
// is missing or has another type.

/// From `pretrained_cfg`, as `transforms_imagenet_eval` reads it. `fixed` is the input's size.
PreprocessingOptions timm_preprocessing(const nlohmann::json& config, Extent fixed);

/// From preprocessor_config.json. Early ones name no class, and then config.json's type does.
PreprocessingOptions transformers_preprocessing(const nlohmann::json& processor,
                                                const nlohmann::json& model, Extent fixed = {});

}  // namespace tachy
