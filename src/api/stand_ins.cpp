#include "api/stand_ins.hpp"

#include <algorithm>
#include <iterator>

namespace tachy {

void hide_stand_ins(Report& report, const StandInPorts& stand_ins) {
  std::erase_if(report.inputs,
                [&](const BoundPort& port) { return stand_ins.inputs.contains(port.name); });
  std::erase_if(report.outputs,
                [&](const BoundPort& port) { return stand_ins.outputs.contains(port.name); });

  std::vector<LedgerRow>& rows = report.ledger.rows;
  std::erase_if(rows, [&](const LedgerRow& row) {
    return row.sources.empty() && stand_ins.inputs.contains(row.name);
  });
  // Only the last copy of a value fills its port; earlier ones feed real layers.
  for (const std::string& name : stand_ins.outputs) {
    const auto copy = std::ranges::find_if(rows.rbegin(), rows.rend(), [&](const LedgerRow& row) {
      return row.sources.empty() && row.name == name;
    });
    if (copy != rows.rend()) rows.erase(std::next(copy).base());
  }
}

}  // namespace tachy
