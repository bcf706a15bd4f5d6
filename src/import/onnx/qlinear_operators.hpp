#pragma once

#include "import/onnx/messages.hpp"

namespace tachy::onnx {

/// Spells the quantized operators of the domain com.microsoft, which ONNX Runtime's quantizer
/// writes, as ONNX's own between DequantizeLinear and QuantizeLinear. A form that has no such
/// spelling stays, to be refused.
void expand_qlinear_operators(ModelMessage& model);

}  // namespace tachy::onnx
