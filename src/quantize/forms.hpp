// Which tensors become narrow, and which must share a grid.
//
// Wishes travel against the data. A narrow product wants its input as codes; a Concat, a view or a
// MaxPool hands that on, and ties its tensors to one grid; element-wise layers and pools take what
// they get, as long as their own result may be that coarse; everything else needs floats. So a
// decoding head, which no product reads, never sees a Narrow.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <span>
#include <vector>

#include "graph/graph.hpp"
#include "quantize/calibration.hpp"
#include "quantize/scheme.hpp"
#include "quantize/ties.hpp"

namespace tachy::quantize {

/// The types that a tensor may be kept in, from the coarsest on.
inline constexpr std::array form_types{DataType::uint8, DataType::int16, DataType::float16,
                                       DataType::float32};

/// An index into those.
using Form = std::size_t;
inline constexpr Form half_form = 2;
inline constexpr Form float_form = 3;

/// The number of a value in one form.
inline std::size_t slot(ValueId id, Form form) { return id * form_types.size() + form; }

/// What a narrow product asks of its input.
struct InputWish {
  std::size_t layer = 0;
  DataType code = DataType::uint8;
  bool rounds_it_itself = false;
};

struct TensorForms {
  std::set<Form> wanted;    ///< The forms that some reader must get.
  Form coarsest = 0;        ///< That all the other readers can do with.
  std::set<Form> consumed;  ///< The wanted forms that a product reads.
  bool has_other_readers = false;
  Form own = float_form;   ///< What its producer writes.
  bool inherited = false;  ///< The producer only moves codes.

  [[nodiscard]] Form finest() const {
    return wanted.empty() ? coarsest : std::max(coarsest, *wanted.rbegin());
  }
};

struct Forms {
  std::vector<TensorForms> tensors;  ///< By value.
  std::vector<Form> read;            ///< By layer: the form of the data that its node reads.
  Ties ties;                         ///< Of slots.
};

/// The layers in `untied` could move codes, and must not.
Forms choose_forms(const Graph& graph, std::span<const InputWish> wishes, const Scheme& scheme,
                   const Ranges& ranges, const std::set<std::size_t>& untied);

}  // namespace tachy::quantize
