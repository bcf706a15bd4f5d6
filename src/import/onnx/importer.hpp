#pragma once

#include <filesystem>

#include "import/imported_model.hpp"

namespace tachy {

ModelOutline outline_onnx(const std::filesystem::path& path);

/// Reads an ONNX file of opset 7 or later, and any external data beside it. Constants own their
/// memory. Errors name the file, and all unsupported nodes are listed in one.
ImportedModel import_onnx(const std::filesystem::path& path, const ImportOptions& options = {});

}  // namespace tachy
