#include "report/device_report.hpp"

#include <algorithm>
#include <vector>

#include <fmt/core.h>

#include "report/table.hpp"
#include "report/text.hpp"

namespace tachy {
namespace {

/// Numbers the sources as they are first cited.
class Footnotes {
 public:
  std::string cite(const Figure& figure) {
    if (figure.source.empty()) return format_basis(figure);
    if (std::ranges::count(sources_, figure.source) == 0) sources_.push_back(figure.source);
    return fmt::format("{} [{}]", format_basis(figure),
                       std::ranges::find(sources_, figure.source) - sources_.begin() + 1);
  }

  [[nodiscard]] std::string format(std::size_t width) const {
    std::string text;
    for (std::size_t index = 0; index < sources_.size(); ++index) {
      text += wrap(fmt::format("[{}] ", index + 1), sources_[index], width);
    }
    return text;
  }

 private:
  std::vector<std::string> sources_;
};

std::string measure_if_known(std::optional<double> value) {
  return value ? format_measure(value) : "";
}

std::string format_capacity(std::optional<std::int64_t> bytes) {
  if (!bytes) return "";
  return *bytes % (1 << 20) == 0 ? format_count(*bytes >> 20) + " MiB"
                                 : format_count(*bytes >> 10) + " KiB";
}

}  // namespace

std::string format_basis(const Figure& figure) {
  return fmt::format("{}{}", name_of(figure.basis), figure.is_confirmed ? "" : ", unconfirmed");
}

std::string format_types(const ExecutionPath& path) {
  if (path.accumulator_type.empty()) return path.source_type;
  return fmt::format("{}>{}", path.source_type, path.accumulator_type);
}

std::string format_device(const Device& device, std::size_t width) {
  using enum Table::Align;
  Footnotes footnotes;
  const bool has_cores = device.peaks.front().tops.per_core.has_value();
  Table peaks({{"precision"},
               {.title = "unit", .drop_order = 1},
               {.title = "multiplies", .drop_order = 2},
               {"native"},
               {"dense TOPS", right},
               {has_cores ? "one core" : "sparse", right},
               {"basis"}});
  std::string notes;
  for (const Peak& peak : device.peaks) {
    peaks.add_row({peak.precision, peak.path.unit, format_types(peak.path),
                   peak.is_native ? "yes" : "no", format_measure(peak.tops.value),
                   measure_if_known(has_cores ? peak.tops.per_core : peak.sparse_tops),
                   footnotes.cite(peak.tops)});
    if (!peak.note.empty()) notes += wrap(peak.precision + ": ", peak.note, width);
  }
  Table memory({{"memory"},
                {"size", right},
                {"GB/s", right},
                {has_cores ? "one core" : "", right},
                {"basis"}});
  for (const auto& [name, bytes, rate] : device.memory) {
    memory.add_row({name, format_capacity(bytes), format_measure(rate.value),
                    measure_if_known(rate.per_core), footnotes.cite(rate)});
  }
  if (const std::optional<Headline>& headline = device.headline) {
    notes +=
        wrap("",
             fmt::format("The headline of {} TOPS is {}: {}. Dense peaks are the yardstick.",
                         headline->tops.value, headline->meaning, footnotes.cite(headline->tops)),
             width);
  }
  for (const std::string& note : device.notes) notes += wrap("", note, width);
  return fmt::format("{}\n{}\n{}\n{}{}{}", wrap("", device.title, width), peaks.format(width),
                     memory.format(width), notes, notes.empty() ? "" : "\n",
                     footnotes.format(width));
}

std::string format_sheets(std::span<const Device> sheets, std::size_t width) {
  using enum Table::Align;
  std::vector<Table::Column> columns{{"sheet"},
                                     {.title = "device", .narrowest = 30, .drop_order = 1}};
  for (const std::string_view precision : engine_precisions) {
    columns.push_back({std::string(precision), right});
  }
  columns.push_back({"GB/s", right});
  Table table(std::move(columns));
  const auto marked = [](const Figure& figure) {
    return format_measure(figure.value) + (figure.is_confirmed ? " " : "?");
  };
  for (const Device& sheet : sheets) {
    std::vector<std::string> cells{sheet.name, sheet.title};
    for (const std::string_view precision : engine_precisions) {
      const Peak* const peak = sheet.peak_for(sheet.processor, precision);
      cells.push_back(peak != nullptr ? marked(peak->tops) : "");
    }
    cells.push_back(marked(sheet.memory.back().gigabytes_per_second));
    table.add_row(std::move(cells));
  }
  return table.format(width) + "\nDense TOPS; ? marks a figure that is unconfirmed.\n";
}

}  // namespace tachy
