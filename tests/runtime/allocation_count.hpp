#pragma once

#include <cstdint>

namespace tachy::test {

/// How often any thread of this program has called `operator new`.
std::int64_t allocation_count();

}  // namespace tachy::test
