// Flags whose values we convert ourselves; CLI11 only finds them.
#pragma once

#include <functional>
#include <string>

#include <CLI/CLI.hpp>

#include "base/error.hpp"

namespace tachy::cli {

/// An option whose every value goes to `take`; an Error from that is a wrong call.
inline CLI::Option* add_value(CLI::App& command, const std::string& names,
                              const std::string& placeholder, const std::string& help,
                              const std::function<void(const std::string&)>& take) {
  const auto take_each = [names, take](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) take(value);
    } catch (const Error& error) {
      throw CLI::ValidationError(names, error.what());
    }
    return true;
  };
  return command.add_option(names, take_each, help)->type_name(placeholder);
}

template <class Path>
CLI::Option* add_path(CLI::App& command, const std::string& names, const std::string& placeholder,
                      const std::string& help, Path& path) {
  return add_value(command, names, placeholder, help,
                   [&path](const std::string& text) { path = text; });
}

}  // namespace tachy::cli
