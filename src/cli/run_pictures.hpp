#pragma once

#include "cli/commands.hpp"

namespace tachy::cli {

/// `run` when it is given pictures. It goes on past an unreadable one, and throws at the end.
void run_on_pictures(const RunArguments& arguments);

}  // namespace tachy::cli
