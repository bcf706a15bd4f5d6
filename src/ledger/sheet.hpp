// Device sheets: a Device as TOML. docs/reference/devices.md has the format.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ledger/device.hpp"

namespace tachy {

/// In the order of their families. A sheet that has a DLA is followed by "NAME-dla", which makes
/// the DLA its processor.
std::vector<Device> builtin_sheets();

/// Throws, with the nearest names, if there is none of this name.
Device builtin_sheet(std::string_view name);

/// A user's sheet. Errors name the line.
Device parse_sheet(std::string_view text, std::string name);

/// What `parse_sheet` reads as this device, without its cores.
std::string format_sheet(const Device& device);

}  // namespace tachy
