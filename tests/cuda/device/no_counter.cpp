#include "cuda/issued_macs.hpp"

std::optional<std::int64_t> tachy::test::take_issued_macs() { return std::nullopt; }
