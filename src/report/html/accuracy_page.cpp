// The charts and pictures of `eval`'s page.
#include <algorithm>
#include <cmath>
#include <map>

#include <fmt/core.h>

#include "base/numbers.hpp"
#include "base/text.hpp"
#include "report/html/markup.hpp"
#include "report/results.hpp"
#include "tasks/class_names.hpp"

namespace tachy::html {
namespace {

constexpr double plot_left = 48;
constexpr double plot_top = 10;
constexpr double plot_width = 600;
constexpr double plot_height = 340;

std::string curve_line(std::span<const double> precisions, std::string_view kind,
                       std::string_view title) {
  std::string points;
  for (std::size_t step = 0; step < precisions.size(); ++step) {
    const double recall = static_cast<double>(step) / static_cast<double>(precisions.size() - 1);
    points += fmt::format("{:.0f},{:.1f} ", plot_left + recall * plot_width,
                          plot_top + (1 - precisions[step]) * plot_height);
  }
  return fmt::format(R"(<polyline class="{}" points="{}"><title>{}</title></polyline>)", kind,
                     points, escape(title));
}

std::string precision_recall_plot(const AccuracyReport& report) {
  const std::vector<ClassAccuracy>& classes = report.accuracy.classes;
  std::vector<double> mean(classes.front().curve.size());
  if (mean.empty()) return "";
  std::string svg = R"(<svg viewBox="0 0 670 392" role="img" aria-label="Precision by recall">)";
  for (int tick = 0; tick <= 5; ++tick) {
    const double share = tick / 5.0;
    svg += fmt::format(
        R"(<path class="grid" d="M{0} {1}V{2}M{3} {4}h{5}"/><text x="{0}" y="{6}" text-anchor="middle">{7:.1f}</text>)"
        R"(<text x="{8}" y="{4}" dy="4" text-anchor="end">{7:.1f}</text>)",
        plot_left + share * plot_width, plot_top, plot_top + plot_height, plot_left,
        plot_top + (1 - share) * plot_height, plot_width, plot_top + plot_height + 16, share,
        plot_left - 6);
  }
  svg +=
      R"svg(<text x="348" y="386" text-anchor="middle">recall</text>)svg"
      R"svg(<text transform="translate(12 180) rotate(-90)" text-anchor="middle">precision</text>)svg";
  for (const ClassAccuracy& each : classes) {
    svg += curve_line(each.curve, "curve", name_of_class(report.class_names, each.class_id));
    for (std::size_t step = 0; step < mean.size(); ++step)
      mean[step] += each.curve[step] / static_cast<double>(classes.size());
  }
  return svg + curve_line(mean, "curve mean", "all classes") + "</svg>";
}

constexpr std::size_t most_confused_classes = 32;

/// In order, with the background last. Of many, those with the most mistakes.
std::vector<std::int64_t> classes_to_show(const Confusion& confusion) {
  std::map<std::int64_t, std::int64_t> mistakes;
  for (const auto& [pair, count] : confusion) {
    for (const std::int64_t id : {pair.first, pair.second})
      mistakes[id] += pair.first == pair.second ? 0 : count;
  }
  const bool has_background = mistakes.erase(background_class) != 0;
  std::vector<std::int64_t> classes;
  classes.reserve(mistakes.size() + 1);
  for (const auto& [id, count] : mistakes) classes.push_back(id);
  std::ranges::stable_sort(classes, std::greater(), [&](std::int64_t id) { return mistakes[id]; });
  classes.resize(std::min(classes.size(), most_confused_classes));
  std::ranges::sort(classes);
  if (has_background) classes.push_back(background_class);
  return classes;
}

std::string confusion_matrix(const AccuracyReport& report) {
  const Confusion& confusion = report.accuracy.confusion;
  const std::vector<std::int64_t> classes = classes_to_show(confusion);
  const auto name = [&](std::int64_t id) {
    return escape(id == background_class
                      ? "(none)"
                      : elide(printable(name_of_class(report.class_names, id)), 24));
  };
  std::map<std::int64_t, double> totals;
  for (const auto& [pair, count] : confusion) totals[pair.first] += static_cast<double>(count);

  std::string html =
      R"(<div class="scroll" tabindex="0"><table class="confusion"><thead><tr><th></th>)";
  for (const std::int64_t id : classes)
    html += fmt::format(R"(<th scope="col"><span>{}</span></th>)", name(id));
  html += "</tr></thead><tbody>\n";
  for (const std::int64_t labelled : classes) {
    html += fmt::format(R"(<tr><th scope="row">{}</th>)", name(labelled));
    for (const std::int64_t predicted : classes) {
      const auto cell = confusion.find({labelled, predicted});
      if (cell == confusion.end()) {
        html += "<td></td>";
        continue;
      }
      const double share = static_cast<double>(cell->second) / totals[labelled];
      const bool counts_pixels = report.accuracy.task == ModelTask::semantic;
      html += fmt::format(
          R"html(<td style="background: rgba({}, {:.2f})">{}</td>)html",
          labelled == predicted ? "60, 130, 230" : "235, 140, 30", 0.1 + 0.6 * share,
          counts_pixels ? fmt::format("{:.0f}%", 100 * share) : format_count(cell->second));
    }
    html += "</tr>\n";
  }
  return html + "</tbody></table></div>";
}

std::string jpeg_element(std::span<const std::uint8_t> file, std::string_view description) {
  if (file.empty()) return "";
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string base64;
  for (std::size_t at = 0; at < file.size(); at += 3) {
    const auto byte = [&](std::size_t index) -> unsigned {
      return at + index < file.size() ? file[at + index] : 0;
    };
    const unsigned group = byte(0) << 16U | byte(1) << 8U | byte(2);
    for (unsigned digit = 0; digit < 4; ++digit)
      base64 += at + digit <= file.size() ? digits[group >> (18 - 6 * digit) & 63U] : '=';
  }
  return fmt::format(R"(<img alt="{0}" title="{0}" src="data:image/jpeg;base64,{1}">)", description,
                     base64);
}

std::string worst_pictures(const Accuracy& accuracy) {
  std::string html;
  for (const WorstPicture& each : accuracy.worst) {
    html += fmt::format(
        "<figure><div>{}{}</div><figcaption><b>{}</b> <code>{}</code></figcaption></figure>\n",
        jpeg_element(each.labelled, "labels"), jpeg_element(each.predicted, "predictions"),
        escape(each.remark), escape(std::filesystem::path(each.path).filename().string()));
  }
  if (html.empty()) return "";
  return fmt::format(R"(<div class="pictures{}">{}</div>)",
                     accuracy.task == ModelTask::classify ? " single" : "", html);
}

std::string legend_of(std::string_view text) {
  return fmt::format(R"(<p class="legend">{}</p>)", text);
}

}  // namespace
}  // namespace tachy::html

namespace tachy {

std::string format_html(const AccuracyReport& report, std::string_view title) {
  using namespace html;
  const ModelTask task = report.accuracy.task;
  const std::string charts =
      section("curves", "Precision and recall", precision_recall_plot(report),
              legend_of(fmt::format(
                  "The curves of {}. The blue one is the mean; point at a grey one for its class.",
                  report.accuracy.metrics[1].title))) +
      section("confusion", "Confusion matrix", confusion_matrix(report),
              legend_of(fmt::format(
                  "Rows are labels, and columns are predictions{}. Of more than {} classes, it "
                  "shows those with the most mistakes.",
                  finds_boxes(task) ? " that score above 0.25, matched at an IoU of 0.45" : "",
                  most_confused_classes))) +
      section("worst", "Worst pictures", worst_pictures(report.accuracy),
              task == ModelTask::classify
                  ? ""
                  : legend_of("Labels are on the left, and predictions on the right."));
  return format_html(printout_of(report, 0), title, report.warnings, charts);
}

}  // namespace tachy
