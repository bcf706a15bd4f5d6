#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

#include "engine/compiled_model.hpp"

namespace tachy {

/// The model that `description` describes, validated and with its types inferred. Its tensors
/// borrow from `weights`, which `owner` keeps alive.
CompiledModel decode_description(std::string_view description, std::span<const std::byte> weights,
                                 const std::shared_ptr<const void>& owner);

}  // namespace tachy
