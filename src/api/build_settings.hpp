// Every option that shapes an engine, declared once. Flags, config files, Python's keywords and
// `BuildOptions::set` all go through this table.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tachy/engine.hpp"

namespace tachy {

struct BuildSetting {
  enum class Kind : std::uint8_t {
    value,
    repeated,  ///< Each value adds to those before.
    toggle,    ///< A flag without a value; elsewhere it is true or false.
    file,      ///< In a config, it is found from the config's folder.
  };

  std::string_view name;
  std::string_view placeholder;
  std::string_view help;
  void (*apply)(BuildOptions& options, std::string_view value);
  Kind kind = Kind::value;

  [[nodiscard]] bool repeats() const { return kind == Kind::repeated; }
  [[nodiscard]] bool names_files() const { return kind == Kind::file; }
};

/// Those that shape the graph, and those for pictures, which an engine can take as well.
std::span<const BuildSetting> graph_settings();
std::span<const BuildSetting> quantization_settings();
std::span<const BuildSetting> picture_settings();

/// With '-' for '_', and our spelling for "color", "shapes" and "input-values".
std::string canonical_setting_name(std::string_view name);

/// Throws, with the nearest of all names and `others`, if there is no such setting.
const BuildSetting& build_setting_named(std::string_view name,
                                        std::span<const std::string_view> others = {});

}  // namespace tachy
