// The errors that every importer gives in the same words.
#pragma once

#include <span>
#include <string>

#include "import/imported_model.hpp"

namespace tachy {

/// A line for each operator and reason, however many nodes share them.
std::string list_unsupported(std::span<const LeftOutNode> nodes);

/// "'a', 'b'", or "none".
std::string list_names(std::span<const GraphPort> ports);

/// Throws unless the model has each input that is given a shape, and each tensor that is to be an
/// output.
void check_given_names(const ModelOutline& model, const ImportOptions& options);

}  // namespace tachy
