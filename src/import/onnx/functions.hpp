#pragma once

#include "import/onnx/messages.hpp"

namespace tachy::onnx {

/// Replaces every call of one of the model's own functions by the function's nodes, whose tensors
/// get names that nothing else has. Throws on a function that calls itself.
void inline_functions(ModelMessage& model);

}  // namespace tachy::onnx
