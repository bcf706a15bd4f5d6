// The arithmetic of the runtime that is to run a quantized graph. Equalization, rounding and the
// accuracy guard all work within it, so the error that calibration measures here is the error of
// the scales that the runtime will get.
#pragma once

#include <array>
#include <string_view>

#include "tachy/engine.hpp"

namespace tachy::quantize {

struct Target {
  std::string_view name;     ///< In calibration files.
  std::string_view command;  ///< That quantizes for it, for messages.

  /// The graph becomes an ONNX file. There a matmul has a static scale like any layer, and a
  /// float16 node computes in float16, so that every tensor needs a range.
  bool is_exported = true;

  /// Without them, a range is centred on zero even after a ReLU, and integers exist only as
  /// quantized values: an embedding table cannot be one.
  bool has_zero_points = true;

  bool is_symmetric = false;  ///< A range with negative numbers is centred on zero.
  bool per_tensor = false;    ///< All the weights of a layer have one scale.
  bool power_of_two = false;

  bool needs_pair_safe_weights = true;  ///< It may add two products in 16 bits, as AVX2 does.

  /// It is a fixed-point accelerator, which fuses little; see stored_results.hpp.
  bool stores_results = false;

  /// It gets the float weights and calibrates by itself, so only the precisions reach it.
  bool calibrates_itself = false;

  /// The guard's first and last choices for an INT8 layer.
  Precision wider = Precision::fp32;
  Precision widest = Precision::fp32;

  [[nodiscard]] constexpr bool has_only_int8() const { return widest == Precision::int8; }
  [[nodiscard]] constexpr bool runs_floats_as_fp16() const { return widest == Precision::fp16; }
};

inline constexpr Target own_kernels{
    .name = "tachy", .command = "build", .is_exported = false, .wider = Precision::int16};

/// ONNX Runtime and OpenVINO, which have no faster type between INT8 and FP32 on a CPU.
inline constexpr Target onnx_runtimes{.name = "onnx", .command = "export --target onnx"};

inline constexpr Target tensorrt_kernels{.name = "tensorrt",
                                         .command = "export --target tensorrt",
                                         .has_zero_points = false,
                                         .needs_pair_safe_weights = false,
                                         .wider = Precision::fp16};

inline constexpr Target nvidia_dla{.name = "dla",
                                   .command = "export --target dla",
                                   .has_zero_points = false,
                                   .needs_pair_safe_weights = false,
                                   .stores_results = true,
                                   .wider = Precision::fp16,
                                   .widest = Precision::fp16};

// TIDL either calibrates a float model, or takes Q/DQ nodes of 8 bits. Its first device, the
// TDA4VM, has neither zero points nor a scale for each filter.

inline constexpr Target tidl_floats{.name = "tidl",
                                    .command = "export --target tidl --device am68a",
                                    .needs_pair_safe_weights = false,
                                    .stores_results = true,
                                    .calibrates_itself = true,
                                    .wider = Precision::int16,
                                    .widest = Precision::int16};

inline constexpr Target tda4vm_floats{.name = "tda4vm",
                                      .command = "export --target tidl --device tda4vm",
                                      .is_symmetric = true,
                                      .per_tensor = true,
                                      .needs_pair_safe_weights = false,
                                      .stores_results = true,
                                      .calibrates_itself = true,
                                      .wider = Precision::int16,
                                      .widest = Precision::int16};

/// Symmetric, since TIDL's input, pools and most other layers are.
inline constexpr Target tidl_qdq{.name = "tidl-qdq",
                                 .command = "export --target tidl --device am68a --qdq",
                                 .is_symmetric = true,
                                 .needs_pair_safe_weights = false,
                                 .stores_results = true,
                                 .wider = Precision::int8,
                                 .widest = Precision::int8};

inline constexpr Target tda4vm_qdq{.name = "tda4vm-qdq",
                                   .command = "export --target tidl --device tda4vm --qdq",
                                   .is_symmetric = true,
                                   .per_tensor = true,
                                   .power_of_two = true,
                                   .needs_pair_safe_weights = false,
                                   .stores_results = true,
                                   .wider = Precision::int8,
                                   .widest = Precision::int8};

inline constexpr std::array targets{&own_kernels, &onnx_runtimes, &tensorrt_kernels, &nvidia_dla,
                                    &tidl_floats, &tda4vm_floats, &tidl_qdq,         &tda4vm_qdq};

}  // namespace tachy::quantize
