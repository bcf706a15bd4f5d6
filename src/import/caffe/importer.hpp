#pragma once

#include <string_view>

#include "import/imported_model.hpp"

namespace tachy {

ModelOutline outline_caffe(std::string_view prototxt);

/// Reads the net as it runs at test time, with the caffemodel that the options name, or else with
/// random weights that are the same every time. All unsupported layers are listed in one error.
ImportedModel import_caffe(std::string_view prototxt, const ImportOptions& options);

}  // namespace tachy
