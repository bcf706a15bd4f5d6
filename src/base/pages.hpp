#pragma once

#include <cstddef>
#include <memory>

namespace tachy {

/// Zeroed memory straight from the system, resident only once touched. A large block is aligned and
/// advised for huge pages: weights and activations span far more small pages than a TLB holds.
std::shared_ptr<std::byte> allocate_pages(std::size_t bytes);

}  // namespace tachy
