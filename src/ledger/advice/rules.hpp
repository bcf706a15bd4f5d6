// The rules of advice, one a file. They read only ledgers and the device, so they apply alike to a
// session, to a board that is not at hand and to another runtime's report.
#pragma once

#include <vector>

#include "ledger/advice/evidence.hpp"

namespace tachy::advice {

using Findings = std::vector<Advice>;

Findings on_precision(const Evidence& evidence);
Findings on_conversions(const Evidence& evidence);
Findings on_batch_norms(const Evidence& evidence);
Findings on_elementwise_layers(const Evidence& evidence);
Findings on_dominant_layers(const Evidence& evidence);
Findings on_input_size(const Evidence& evidence);
Findings on_channels(const Evidence& evidence);
Findings on_reference_layers(const Evidence& evidence);
Findings on_fallbacks(const Evidence& evidence);
Findings on_threads(const Evidence& evidence);
Findings on_overhead(const Evidence& evidence);
Findings on_latency_gap(const Evidence& evidence);

}  // namespace tachy::advice
