// The grids of the tensors that forms.hpp makes narrow, and the Narrow layers that lead there. Tied
// tensors get one grid over all their ranges; a tie that would cost one of them too many bits is
// undone, and the forms are chosen again.
#pragma once

#include <span>
#include <vector>

#include "quantize/calibration.hpp"
#include "quantize/forms.hpp"
#include "quantize/products.hpp"
#include "quantize/scheme.hpp"

namespace tachy::quantize {

/// Adds the Narrow layers. A value that becomes narrow keeps its id and its name.
void place_grids(Graph& graph, std::span<const InputWish> wishes, const Scheme& scheme,
                 const Ranges& ranges);

/// The tensors whose ranges `place_grids` may ask for, whatever these products' precisions.
std::vector<ValueId> tensors_with_grids(const Graph& graph, std::span<const Product> products);

/// Whether float16 holds such a tensor, with room for inputs that the data did not show.
bool fits_float16(const Range& range);

}  // namespace tachy::quantize
