// A tactic is one way to run one or more layers. Planning asks it twice: first for a proposal, from
// shapes alone, so that the choice and the results are the same at any thread count; then, if it
// won, to lower the layers into a kernel, once its inputs have their places in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.hpp"
#include "runtime/kernel.hpp"
#include "runtime/layout.hpp"

namespace tachy {

/// Writes a constant's packed form to zeroed memory. It may not keep the pool.
using Packer = std::function<void(const Tensor& constant, std::byte* packed, ThreadPool& pool)>;

/// The numbers that a step works on.
struct StepTypes {
  DataType precision;  ///< The layer's, as its user chose it.
  DataType factors;    ///< What the product loops multiply.
  DataType sums;
  std::string_view unit;  ///< "gpu.tensor"; empty for the vector unit of a CPU.
};

/// What a tactic lowers into: it asks here for every piece of memory that its kernel touches.
class StepBuilder {
 public:
  StepBuilder() = default;
  StepBuilder(const StepBuilder&) = delete;
  StepBuilder& operator=(const StepBuilder&) = delete;
  virtual ~StepBuilder() = default;

  [[nodiscard]] virtual int threads() const = 0;

  /// The strides that an input has now; reading it in a layout that admits them costs no copy.
  [[nodiscard]] virtual Strides strides(ValueId value) = 0;

  /// The order in which an input of `shape` lies, seen in the larger shape `target`. An axis that
  /// it lacks goes outside, so it never repeats along a line.
  [[nodiscard]] AxisOrder broadcast_order(ValueId value, const Shape& shape, const Shape& target) {
    return order_of(target, broadcast_strides(shape, strides(value), target));
  }

  /// An input in this layout, converted by a step of its own if need be. A layout of a higher rank
  /// sees it with leading axes of size one.
  Placement read(ValueId value, const Layout& layout) { return read(value, layout, {}); }

  /// A place for an output, often inside the tensor that it will be concatenated into.
  Placement write(ValueId value, const Layout& layout) { return write(value, layout, {}); }

  /// The same as codes of `grid`, which is the value's own or none.
  virtual Placement read(ValueId value, const Layout& layout, const Grid& grid) = 0;
  virtual Placement write(ValueId value, const Layout& layout, const Grid& grid) = 0;

  /// A constant in the form named `packing`, which with the value must determine every byte. It is
  /// packed once for all plans and sessions of the engine.
  virtual Address pack(ValueId constant, std::string packing, std::int64_t bytes,
                       Packer packer) = 0;

  /// Constant data of the plan's own, which `fill` writes to zeroed memory. Tables of one name are
  /// one table, unless the name is empty.
  virtual Address table(std::string name, std::int64_t bytes,
                        std::function<void(std::byte*)> fill) = 0;

  virtual Scratch shared_scratch(std::int64_t bytes) = 0;
  virtual Scratch thread_scratch(std::int64_t bytes) = 0;

  /// Adds to what the kernel issues in its product loops.
  virtual void count_macs(std::int64_t macs) = 0;

  /// For a kernel that does not compute in its result's type.
  virtual void declare(const StepTypes& types) = 0;

  /// Tells the session's user of something that costs time.
  virtual void warn(std::string warning) = 0;
};

/// The layer that a tactic is asked about. Every type is known, and no tensor of it is empty.
struct Site {
  const Graph& graph;
  const Connections& connections;
  std::size_t index;

  [[nodiscard]] const Layer& layer() const { return graph.layers[index]; }
  [[nodiscard]] Site at(std::size_t other) const { return {graph, connections, other}; }

  /// The layer that alone reads this one's result, as its first input.
  [[nodiscard]] std::optional<Site> sole_reader() const {
    const ValueId result = layer().outputs()[0];
    const std::optional<std::size_t> next = connections.sole_consumer(result);
    if (!next) return std::nullopt;
    const std::vector<ValueId>& inputs = graph.layers[*next].main().inputs;
    if (inputs.empty() || inputs[0] != result) return std::nullopt;
    return at(*next);
  }
};

struct Proposal {
  double cycles = 0;  ///< Estimated, for one core.
  /// It may refer to the site's graph, but the kernel that it returns may not.
  std::function<Kernel(StepBuilder&)> lower;
  /// The later layers that it also runs, in order. Their inner results are not written.
  std::vector<std::size_t> also_covers;
  /// Runs in the place of the site's layer, and not in that of the last layer it covers.
  bool runs_first = false;
};

struct Tactic {
  std::string name;  ///< "conv.winograd_f4.avx2"
  std::function<std::optional<Proposal>(const Site&)> propose;
  Space space = Space::host;  ///< Of all the memory that its kernels touch.
};

}  // namespace tachy
