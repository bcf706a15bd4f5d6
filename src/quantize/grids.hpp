// Which tensors become narrow, and on what grids.
//
// Wishes travel against the data. A narrow product wants its input as codes; a Concat, a view or a
// MaxPool hands that on, and ties its tensors to one grid; element-wise layers and pools take what
// they get, as long as their own result may be that coarse; everything else needs floats. So a
// decoding head, which no product reads, never sees a Narrow.
#pragma once

#include <span>
#include <vector>

#include "quantize/calibration.hpp"
#include "quantize/products.hpp"
#include "quantize/scheme.hpp"

namespace tachy::quantize {

/// What a narrow product asks of its input.
struct InputWish {
  std::size_t layer = 0;
  DataType code = DataType::uint8;
  bool rounds_it_itself = false;
};

/// Adds the Narrow layers. A value that becomes narrow keeps its id and its name.
void place_grids(Graph& graph, std::span<const InputWish> wishes, const Scheme& scheme,
                 const Ranges& ranges);

/// The tensors whose ranges `place_grids` may ask for, whatever these products' precisions.
std::vector<ValueId> tensors_with_grids(const Graph& graph, std::span<const Product> products);

/// Whether float16 holds such a tensor, with room for inputs that the data did not show.
bool fits_float16(const Range& range);

}  // namespace tachy::quantize
