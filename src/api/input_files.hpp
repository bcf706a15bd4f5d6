// The inputs of a single run: from files, from memory, or random.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tachy/model.hpp"

namespace tachy {

/// One value of --input.
struct InputFile {
  std::optional<std::string> name;
  std::filesystem::path path;
};

class InputFiles {
 public:
  /// Splits each NAME=FILE. Names and paths may both hold '=', so the engine's names decide.
  InputFiles(const Engine& engine, const RunInputs& inputs);

  [[nodiscard]] std::vector<std::filesystem::path> paths() const;

  /// The tensors that were in memory, then those of the files.
  [[nodiscard]] NamedTensors read() const;

 private:
  Engine engine_;
  NamedTensors tensors_;
  std::vector<InputFile> files_;
};

/// Of these shapes, in the order of the ports. They are the same every time.
std::vector<Tensor> random_inputs(const Engine& engine, const NamedShapes& shapes);

/// The ports for which `inputs` has no tensor.
std::vector<Port> missing_inputs(const Engine& engine, const NamedTensors& inputs);

/// `shapes` and those of `inputs` together; throws where they disagree.
NamedShapes merge_shapes(NamedShapes shapes, const NamedTensors& inputs);

}  // namespace tachy
