#pragma once

#include "import/imported_model.hpp"
#include "report/report.hpp"

namespace tachy {

/// Removes the ports that the model itself does not have, and the copies that serve them.
void hide_stand_ins(Report& report, const StandInPorts& stand_ins);

}  // namespace tachy
