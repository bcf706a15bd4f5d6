#pragma once

#include <cstddef>
#include <span>

#include "import/imported_model.hpp"

namespace tachy {

ModelOutline outline_uff(std::span<const std::byte> file);

/// Inputs and outputs keep the order of axes that they had in TensorFlow. All unsupported nodes are
/// listed in one error.
ImportedModel import_uff(std::span<const std::byte> file, const ImportOptions& options);

}  // namespace tachy
