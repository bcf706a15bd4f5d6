// From a launch's counters to its operations on each path.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "interop/nsight/launches.hpp"
#include "ledger/ledger.hpp"

namespace tachy::nsight {

struct Operations {
  std::vector<CountedOps> paths;  ///< Without those that did nothing.
  std::int64_t macs = 0;          ///< Fused multiply-adds, and half the tensor cores' operations.
  std::int64_t other_ops = 0;     ///< Lone additions and multiplications.
  bool has_cuda_counters = false;
  /// Its name or its instructions show work on tensor cores that the counters do not size.
  bool misses_tensor_work = false;
  bool is_from_instructions = false;
  bool is_sparse = false;
};

/// `capability` is that of the GPU, or 0.
Operations operations_of(const Launch& launch, int capability);

std::optional<double> seconds_of(const Launch& launch);
std::optional<double> cycles_of(const Launch& launch);

}  // namespace tachy::nsight
