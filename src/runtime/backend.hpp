#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/tactic.hpp"

namespace tachy {

/// A kind of hardware, as the planner sees it. It is immutable.
class Backend {
 public:
  Backend() = default;
  Backend(const Backend&) = delete;
  Backend& operator=(const Backend&) = delete;
  virtual ~Backend() = default;

  [[nodiscard]] virtual std::string_view name() const = 0;
  [[nodiscard]] virtual std::string_view instruction_set() const = 0;

  /// Of two proposals that cost the same, the earlier tactic's wins. A layer that gets none runs on
  /// its reference implementation.
  [[nodiscard]] virtual std::span<const Tactic> tactics() const = 0;

  /// Whether it multiplies codes of this type as they are, without widening them first.
  [[nodiscard]] virtual bool is_native(DataType code) const { return code == DataType::float32; }

  /// How many nodes of the layer's epilogue its tactics can run with the main node. The rest become
  /// a layer of their own.
  [[nodiscard]] virtual std::size_t fusable_epilogue(const Graph& graph,
                                                     const Layer& layer) const = 0;

  /// Copies a tensor that is not empty between any two placements, whatever their grids.
  [[nodiscard]] virtual Kernel copy(const TensorType& type, const Placement& source,
                                    const Placement& target) const = 0;
};

}  // namespace tachy
