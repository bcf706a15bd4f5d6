#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tachy/session.hpp"

namespace tachy::cli {

/// One value of --input.
struct InputFile {
  std::optional<std::string> name;
  std::filesystem::path path;
};

/// Splits each NAME=FILE. Names and paths may both hold '=', so the engine's names decide.
std::vector<InputFile> locate_inputs(const Engine& engine, std::span<const std::string> arguments);

NamedTensors read_inputs(const Engine& engine, std::span<const InputFile> files);

/// Made-up inputs of these shapes, in the order of the ports.
std::vector<Tensor> stand_ins_for(const Engine& engine, const NamedShapes& shapes);

bool has_input(const NamedTensors& inputs, const std::string& name);

/// `shapes` and those of `inputs` together; throws where they disagree.
NamedShapes merge_shapes(NamedShapes shapes, const NamedTensors& inputs);

}  // namespace tachy::cli
