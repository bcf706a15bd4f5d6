#include "tachy/report.hpp"

#include <mutex>
#include <utility>
#include <variant>

#include "api/job.hpp"
#include "base/error.hpp"
#include "report/json_document.hpp"

namespace tachy {

struct Report::State {
  State(Findings result, std::string heading, std::vector<std::string> said)
      : findings(std::move(result)), title(std::move(heading)), notes(std::move(said)) {}

  [[nodiscard]] std::string json() const {
    return std::visit([](const auto& result) { return format_json(result); }, findings);
  }

  [[nodiscard]] Printout printout(std::size_t width) const {
    return std::visit([&](const auto& result) { return printout_of(result, width); }, findings);
  }

  /// Null unless the result has an analysis, which lays itself out.
  [[nodiscard]] const LedgerReport* analysed() const {
    const auto* const report = std::get_if<LedgerReport>(&findings);
    return report != nullptr && report->analysis ? report : nullptr;
  }

  /// Null if there is no such key.
  [[nodiscard]] const Json* find(std::string_view key) const {
    std::call_once(parsed, [&] { document = Json::parse(json()); });
    try {
      return &document.at(Json::json_pointer(fmt::format("/{}", key)));
    } catch (const Json::exception&) {
      return nullptr;
    }
  }

  [[nodiscard]] const Json& at(std::string_view key) const {
    const Json* const value = find(key);
    if (value == nullptr) fail_invalid("the report has no key '{}'", key);
    return *value;
  }

  Findings findings;
  std::string title;
  std::vector<std::string> notes;
  mutable std::once_flag parsed;
  mutable Json document;
};

namespace {

[[noreturn]] void fail_value_type(std::string_view key, std::string_view wanted,
                                  const Json& value) {
  fail_invalid("the report's '{}': expected {}, found {}", key, wanted, value.type_name());
}

}  // namespace

Report Log::report(Findings findings, std::string title,
                   std::span<const std::string> last_warnings) const {
  std::vector<std::string> notes = notes_;
  for (const std::string& text : last_warnings) notes.push_back(std::string(warning_prefix) + text);
  return Internals::make_report(std::move(findings), std::move(title), std::move(notes));
}

Report::Report(std::shared_ptr<const State> state) : state_(std::move(state)) {}

std::string Report::to_string(std::size_t width) const {
  if (const LedgerReport* const report = state_->analysed()) return format_analysis(*report, width);
  return state_->printout(width).format(width);
}

std::string Report::to_json() const { return state_->json(); }

std::string Report::to_csv() const {
  return std::visit([](const auto& result) { return format_csv(result); }, state_->findings);
}

std::string Report::to_html() const {
  if (const LedgerReport* const report = state_->analysed()) {
    return format_html(*report, state_->title);
  }
  if (const auto* const accuracy = std::get_if<AccuracyReport>(&state_->findings)) {
    return format_html(*accuracy, state_->title);
  }
  constexpr std::size_t room_for_whole_names = 1 << 20;
  return format_html(state_->printout(room_for_whole_names), state_->title, warnings());
}

bool Report::contains(std::string_view key) const { return state_->find(key) != nullptr; }

std::optional<double> Report::number(std::string_view key) const {
  const Json& value = state_->at(key);
  if (value.is_null()) return std::nullopt;
  if (value.is_boolean()) return value.get<bool>() ? 1 : 0;
  if (!value.is_number()) fail_value_type(key, "a number", value);
  return value.get<double>();
}

std::optional<std::string> Report::text(std::string_view key) const {
  const Json& value = state_->at(key);
  if (value.is_null()) return std::nullopt;
  if (!value.is_string()) fail_value_type(key, "a string", value);
  return value.get<std::string>();
}

std::size_t Report::count(std::string_view key) const {
  const Json& value = state_->at(key);
  if (!value.is_array() && !value.is_null()) fail_value_type(key, "a list", value);
  return value.size();
}

const std::vector<std::string>& Report::notes() const { return state_->notes; }

std::vector<std::string> Report::warnings() const { return warnings_among(notes()); }

}  // namespace tachy
