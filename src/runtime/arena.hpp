#pragma once

#include "runtime/plan.hpp"

namespace tachy {

/// Gives each arena buffer its offset, and the plan its arena size. Two buffers share memory only
/// if every step that touches one comes before every step that touches the other.
void lay_out_arena(Plan& plan);

}  // namespace tachy
