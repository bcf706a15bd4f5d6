// The options of a narrow build, by the names that flags, config files, Python and calibration
// files share.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "api/calibration_items.hpp"
#include "quantize/scheme.hpp"

namespace tachy {

struct QuantizationOption {
  std::string_view name;
  std::string_view placeholder;  ///< Empty for a switch, whose values are "true" and "false".
  std::string_view help;
  bool needs_data = false;  ///< A calibration file cannot follow a change to it.
  void (*read)(std::string_view text, quantize::Scheme& scheme) = nullptr;
  std::string (*write)(const quantize::Scheme& scheme) = nullptr;
};

std::span<const QuantizationOption> quantization_options();

/// Throws, with the names that there are, on any other.
const QuantizationOption& quantization_option(std::string_view name);

/// What the user has said. The rest comes from the calibration file, if there is one.
struct QuantizationRequest {
  std::map<std::string, std::string> options;
  std::vector<quantize::LayerPrecision> layer_precisions;
  std::optional<std::filesystem::path> data;
  std::vector<std::filesystem::path> data_roots;  ///< Further folders that a list may count from.
  std::optional<std::int64_t> most_files;         ///< Of the data; the first ones count.
  NextItem feeds;
  std::optional<int> threads;
  BuildProgress progress;
  /// Make up missing ranges and weights. Such an engine has the right speed, and wrong results.
  bool allows_placeholders = false;
  bool may_run_on_cpu = true;  ///< If not, this CPU's speed is not worth a note.

  [[nodiscard]] bool is_empty() const {
    return options.empty() && layer_precisions.empty() && !data && !feeds;
  }

  /// `scheme` with all that was said.
  [[nodiscard]] quantize::Scheme applied_to(quantize::Scheme scheme, Precision precision) const;

  /// Whether an option has any effect on a build of this precision.
  [[nodiscard]] bool has_use_for(std::string_view option, Precision precision) const;
};

}  // namespace tachy
