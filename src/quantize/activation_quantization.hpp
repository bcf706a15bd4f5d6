// Gives the tensors that type_propagation.hpp chose their scale and zero point, and inserts the
// fake-quantize nodes. Tensors that share parameters get the union of their ranges. If that would
// cost one of them too many bits, the layer that joins them becomes a barrier and the types are
// propagated again.
#pragma once

#include <span>
#include <vector>

#include "quantize/calibration.hpp"
#include "quantize/linear_layers.hpp"
#include "quantize/scheme.hpp"
#include "quantize/type_propagation.hpp"

namespace tachy::quantize {

/// The scale and zero point for a range, in uint8 or int16.
Quantization integer_parameters(DataType type, Range range, const Scheme& scheme);

/// A value that is quantized in place keeps its id and its name.
void insert_fake_quantizes(Graph& graph, std::span<const TypeRequest> requests,
                           const Scheme& scheme, const Ranges& ranges);

/// The tensors whose ranges `insert_fake_quantizes` may need, whatever these layers' precisions.
std::vector<ValueId> quantizable_tensors(const Graph& graph, std::span<const LinearLayer> linears,
                                         const Target& target);

/// Whether a float type holds such a tensor, with a factor of two to spare for unseen inputs.
inline bool fits_in(const StorageType& storage, const Range& range) {
  return range.magnitude() <= storage.largest / 2;
}

/// What a tensor must reach in a float type: values down to a sixteenth of the largest keep all
/// their bits.
inline float least_magnitude(const StorageType& storage) { return 16 * storage.smallest_normal; }

inline bool underflows(const StorageType& storage, const Range& range) {
  return range.magnitude() > 0 && range.magnitude() < least_magnitude(storage);
}

/// The int16 value of a calibrated range's end. It leaves one bit spare, since at 16 bits any
/// clipping costs far more than all the rounding.
inline constexpr float int16_range_end = 16383;

}  // namespace tachy::quantize
