// From the arguments that every command shares to an engine and the shapes to run it on.
#pragma once

#include <cstdint>

#include "cli/commands.hpp"

namespace tachy::cli {

enum class Unsupported : std::uint8_t { refuse, leave_out };

/// Builds the model, and prints the notes of the build.
Engine build_model(const ModelArguments& model, Unsupported unsupported = Unsupported::refuse);

/// Whether the file is an engine, and no model to build.
bool names_engine(const ModelArguments& model);

/// Loads an engine or builds a model, whichever the file is. Options for pictures apply to both.
Engine open_engine(const ModelArguments& model, Unsupported unsupported = Unsupported::refuse);

/// A shape for every input; throws, with the --shape to add, if one is still late.
NamedShapes complete_shapes(const Engine& engine, const NamedShapes& given);

}  // namespace tachy::cli
