// What `tachy device` says.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "ledger/device.hpp"

namespace tachy {

/// "published", or "estimated, unconfirmed".
std::string format_basis(const Figure& figure);

/// "fp16>fp32" for FP16 products that are summed in FP32.
std::string format_types(const ExecutionPath& path);

std::string format_device(const Device& device, std::size_t width);
std::string format_json(const Device& device);

/// A line each.
std::string format_sheets(std::span<const Device> sheets, std::size_t width);
std::string format_json(std::span<const Device> sheets);

}  // namespace tachy
