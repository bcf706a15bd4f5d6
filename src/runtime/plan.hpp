// A plan is plain data: steps in running order, and the buffers that they name. It holds no
// address, so it can be counted and compared without a byte of working memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "graph/graph.hpp"
#include "ledger/ledger.hpp"
#include "runtime/pins.hpp"
#include "runtime/tactic.hpp"

namespace tachy {

/// Every buffer and piece of scratch starts on a cache line.
inline constexpr std::int64_t buffer_alignment = 64;

struct Buffer {
  enum class Kind : std::uint8_t {
    input,     ///< The caller's; `position` is the port.
    output,    ///< The same.
    arena,     ///< Working memory; `position` is its offset in its space's arena.
    constant,  ///< The plain elements of `value`.
    packed,    ///< What `packer` makes of `value`, or of nothing for a table.
  };

  Kind kind = Kind::arena;
  Space space = Space::host;
  std::int64_t bytes = 0;
  std::int64_t position = 0;
  ValueId value = no_value;
  std::string packing;
  Packer packer;
};

struct Step {
  std::string tactic;
  std::vector<std::size_t> layers;  ///< None for a conversion.
  ValueId converted = no_value;     ///< What a conversion copies.
  Kernel kernel;                    ///< Empty if nothing has to move.
  std::vector<BufferId> buffers;    ///< All that the kernel touches.
  std::int64_t executed_macs = 0;
  std::int64_t bytes = 0;
  std::int64_t weight_bytes = 0;   ///< The constants among them.
  std::optional<StepTypes> types;  ///< Unless all are the type of its result.
  double cycles = 0;               ///< As its tactic estimated them; 0 without one.
  Space space = Space::host;       ///< A transfer is a step of the device.
};

/// How one back end runs a graph whose shapes are all known.
struct Plan {
  Graph graph;
  std::vector<Step> steps;
  std::vector<Buffer> buffers;
  std::int64_t arena_bytes = 0;
  std::int64_t device_arena_bytes = 0;
  RuleOutcome rule_outcome;
  std::set<std::string> warnings;

  /// What a buffer of constants is made from; empty for a table.
  [[nodiscard]] Tensor source_of(const Buffer& buffer) const {
    return buffer.value == no_value ? Tensor() : graph.values[buffer.value].constant;
  }
};

/// Names of the steps that neither a back end's tactic nor the reference runs.
inline constexpr const char* view_tactic = "view";
inline constexpr const char* copy_tactic = "copy";
inline constexpr const char* convert_tactic = "convert";  ///< A copy to or from codes.
inline constexpr const char* stage_tactic = "stage";      ///< A copy to or from pinned memory.
inline constexpr const char* upload_tactic = "upload";
inline constexpr const char* download_tactic = "download";

}  // namespace tachy
