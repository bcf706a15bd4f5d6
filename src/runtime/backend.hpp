// All that the runtime knows of hardware. A back end is mostly its table of tactics; the planner
// does the choosing, the views and the memory for every back end alike.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/tactic.hpp"

namespace tachy {

/// A product's inner loop with nothing around it, to measure the peak of a path by.
struct PeakLoop {
  StepTypes types;
  std::int64_t columns = 1;  ///< The output channels that fill a vector.
  /// Goes round on one thread, and gives the MACs that it issued.
  std::function<std::int64_t(std::int64_t rounds)> run;
};

/// A kind of hardware, as the planner sees it. It is immutable.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual std::string_view instruction_set() const = 0;

  /// For an accelerator, the back end that runs its steps of the host.
  [[nodiscard]] virtual const Backend* fallback() const { return nullptr; }

  /// Null without an accelerator. Throws if this machine lacks it; planning never asks.
  [[nodiscard]] virtual std::shared_ptr<Queue> open_queue() const { return nullptr; }

  /// Of two proposals that cost the same, the earlier tactic's wins. Those of the device come
  /// first, and the host's run only what they leave. A layer that gets no proposal runs on its
  /// reference implementation.
  [[nodiscard]] virtual std::span<const Tactic> tactics() const = 0;

  /// Whether it multiplies codes of this type as they are, without widening them first.
  [[nodiscard]] virtual bool is_native(DataType code) const { return code == DataType::float32; }

  /// Of several loops with the same types, the fastest counts.
  [[nodiscard]] virtual std::vector<PeakLoop> peak_loops() const { return {}; }

  /// Reads whole kibibytes, from the start of a cache line, as fast as one thread can.
  virtual void stream(std::span<const std::byte> /*memory*/) const {}

  /// How many nodes of the layer's epilogue its tactics can run with the main node. The rest become
  /// a layer of their own.
  [[nodiscard]] virtual std::size_t fusable_epilogue(const Graph& graph,
                                                     const Layer& layer) const = 0;

  /// Copies a tensor that is not empty between any two placements in its own space, whatever their
  /// grids.
  [[nodiscard]] virtual Kernel copy(const TensorType& type, const Placement& source,
                                    const Placement& target) const = 0;
};

}  // namespace tachy
