// The weights of a caffemodel. All else comes from the prototxt.
#pragma once

#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "tachy/tensor.hpp"

namespace tachy::caffe {

/// Float32 blobs in their stored shapes, for each layer that has any, by its name.
using Blobs = std::map<std::string, std::vector<Tensor>>;

Blobs parse_caffemodel(std::span<const std::byte> file);

}  // namespace tachy::caffe
