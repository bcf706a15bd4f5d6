#include "cli/output.hpp"

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "cli/console.hpp"
#include "cli/destinations.hpp"
#include "media/text_file.hpp"

namespace tachy::cli {
namespace {

void warn_of_impossible_latency(const Report& report) {
  if (!report.analysis || report.analysis->device.cores) return;
  const std::optional<double> utilisation = report.analysis->roofline.utilisation;
  if (utilisation <= 1.0) return;
  tell("warning", fmt::format("this latency needs {} of the dense peak; check the device, the "
                              "precision, the input's shape, and that it is in milliseconds",
                              format_percent(utilisation)));
}

}  // namespace

void check_output(const OutputArguments& output, std::span<const std::filesystem::path> sources) {
  for (const auto& file : {output.html, output.trace}) {
    if (file) check_destination(*file, sources);
  }
  if (output.html && output.trace && same_file_name(*output.html, *output.trace)) {
    fail_invalid("{}: --html and --trace name the same file", output.html->string());
  }
}

void emit(const Report& report, const OutputArguments& output, std::string_view title) {
  if (output.html) write_text(*output.html, format_html(report, title));
  if (output.trace) write_text(*output.trace, format_trace(report, title));
  if (output.json) {
    print(format_json(report));
  } else if (output.csv) {
    print(format_csv(report.ledger, report.analysis ? &report.analysis->roofline : nullptr));
  } else {
    print((report.analysis ? format_analysis : format_ledger)(report, console_width()));
  }
  warn_of_impossible_latency(report);
}

}  // namespace tachy::cli
