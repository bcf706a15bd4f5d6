// Another vendor's reports, through the same analysis as Tachy's own runs.
#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "ledger/device.hpp"
#include "report/report.hpp"
#include "tachy/session.hpp"

namespace tachy {

struct ExplainRequest {
  std::vector<std::filesystem::path> reports;
  std::optional<std::filesystem::path> model;
  std::vector<std::filesystem::path> plugins;  ///< For the model's custom operators.
  NamedShapes shapes;
  std::optional<Precision> precision;  ///< For the layers whose report gives none.
  std::optional<std::size_t> run;      ///< Which of several in a file, from 1.
};

/// The result has an analysis and an origin. `device` may be one without figures.
Report explain_reports(const ExplainRequest& request, const Device& device,
                       std::optional<double> latency_ms);

/// How to get the reports on a device: what each command or setting gives, and its text.
std::vector<std::pair<std::string, std::string>> ways_to_collect(const Device& device);

}  // namespace tachy
