#pragma once

#include "ledger/analysis.hpp"

namespace tachy::test {

/// A million MACs take 1 ms in FP32 and a quarter in INT8, and a million bytes take 1 ms.
inline Device board() {
  return {.processor = "gpu",
          .peaks = {{"fp32", {"gpu.cuda", "fp32", "fp32"}, {0.002}},
                    {"int8", {"gpu.tensor", "int8", "int32"}, {0.008}}},
          .memory = {{"main memory", std::nullopt, {1}}}};
}

inline LedgerRow step(std::string name, RowKind kind, std::int64_t macs, std::int64_t bytes,
                      std::optional<double> time_ms = std::nullopt) {
  return {.name = std::move(name),
          .precision = "fp32",
          .model_macs = macs,
          .bytes = bytes,
          .time_ms = time_ms,
          .kind = kind};
}

}  // namespace tachy::test
