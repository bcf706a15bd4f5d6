#pragma once

#include <memory>

#include "runtime/backend.hpp"

namespace tachy::cuda {

/// `host` runs the layers that have no CUDA tactic. Planning needs no GPU.
std::shared_ptr<const Backend> make_backend(std::shared_ptr<const Backend> host);

}  // namespace tachy::cuda
