// The counters to ask for. They differ by architecture, and no two of them overlap.
#include <fmt/core.h>

#include "interop/nsight/explain.hpp"

namespace tachy::nsight {
namespace {

using Names = std::vector<std::string>;

/// What follows "sm__ops_path_tensor_".
Names tensor_paths(int capability) {
  if (capability == 75)
    return {"src_fp16_bf16_tf32_dst_fp32", "src_fp16_dst_fp16", "src_int8", "src_int4"};
  if (capability == 90) {
    return {"src_fp16", "src_bf16_dst_fp32",    "src_tf32_dst_fp32",  "src_int8",
            "src_fp64", "src_fp8_sparsity_off", "src_fp8_sparsity_on"};
  }
  Names sources{"fp16_dst_fp16", "fp16_dst_fp32", "bf16_dst_fp32", "tf32_dst_fp32", "int8", "int4"};
  if (capability == 89) sources.emplace_back("fp8");
  Names paths;
  for (const std::string& source : sources) {
    for (const char* sparsity : {"off", "on"})
      paths.push_back(fmt::format("src_{}_sparsity_{}", source, sparsity));
  }
  paths.emplace_back("src_fp64");
  return paths;
}

}  // namespace

std::string collection_command(int capability) {
  if (capability != 0 && capability < 70) return "";
  std::string metrics = "gpu__time_duration.sum";
  // A Jetson's GPU has no memory of its own to count.
  if (capability != 72 && capability != 87) metrics += ",dram__bytes.sum";
  Names instructions{"fadd", "fmul", "ffma", "hadd", "hmul", "hfma", "dadd", "dmul", "dfma"};
  if (capability >= 100) instructions.insert(instructions.end(), {"fadd2", "fmul2", "ffma2"});
  for (const std::string& name : instructions) {
    metrics += fmt::format(",smsp__sass_thread_inst_executed_op_{}_pred_on.sum", name);
  }
  metrics += ",sm__inst_executed_pipe_tensor.sum";
  if (capability == 0 || capability > 90) {
    metrics += R"(,regex:sm__ops_path_tensor_.*\.sum$)";
  } else if (capability >= 75) {
    for (const std::string& path : tensor_paths(capability))
      metrics += fmt::format(",sm__ops_path_tensor_{}.sum", path);
  }
  return fmt::format("ncu --csv --print-units base --log-file counters.csv --metrics '{}' PROGRAM",
                     metrics);
}

}  // namespace tachy::nsight
