#include <fmt/core.h>

#include "api/internals.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "cli/model.hpp"
#include "cli/tactics.hpp"

namespace tachy::cli {

void execute(const InspectArguments& arguments) {
  Engine engine = open_engine(arguments.model, Unsupported::leave_out);
  check_destinations(engine, arguments.model);
  engine = tune_if_asked(engine, arguments.model, arguments.session, arguments.model.shapes);
  Session session(engine, arguments.session);
  const Report report = Internals::report(session, complete_shapes(engine, arguments.model.shapes));
  print_warnings(session);

  if (arguments.json) {
    print(format_json(report));
  } else if (arguments.csv) {
    print(format_csv(report.ledger));
  } else {
    print(format_ledger(report, console_width()));
  }
  if (const std::size_t count = report.ledger.omitted.size(); count != 0) {
    tell("warning", fmt::format("this model cannot be built; the totals leave out {} node{}", count,
                                count == 1 ? "" : "s"));
  }
  save_tactics_if_asked(engine, arguments.model);
}

}  // namespace tachy::cli
