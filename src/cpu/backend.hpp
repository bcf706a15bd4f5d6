#pragma once

#include <memory>

#include "cpu/kernels/interface.hpp"
#include "runtime/backend.hpp"

namespace tachy::cpu {

/// For the fastest instruction set that this CPU has and that TACHY_ISA allows.
std::shared_ptr<const Backend> make_backend();

/// `kernels` must outlive the back end and its plans.
std::shared_ptr<const Backend> make_backend(const KernelSet& kernels);

}  // namespace tachy::cpu
