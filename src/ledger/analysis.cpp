#include "ledger/analysis.hpp"

#include <algorithm>
#include <functional>
#include <iterator>
#include <limits>

#include "ledger/advice/rules.hpp"

namespace tachy {

Analysis analyze(const Ledger& ledger, const Circumstances& circumstances) {
  using namespace advice;
  Analysis analysis{circumstances.device,
                    roofline_of(ledger, circumstances.device, circumstances.latency_ms)};
  const Evidence evidence(ledger, circumstances, analysis.roofline);
  for (const auto rule : {on_precision, on_conversions, on_batch_norms, on_elementwise_layers,
                          on_dominant_layers, on_input_size, on_channels, on_reference_layers,
                          on_fallbacks, on_threads, on_overhead, on_latency_gap}) {
    std::ranges::move(rule(evidence), std::back_inserter(analysis.advice));
  }
  // A saving that is unknown may still be worth more than none.
  std::ranges::stable_sort(analysis.advice, std::greater{}, [](const Advice& advice) {
    return advice.saving_ms.value_or(std::numeric_limits<double>::min());
  });
  return analysis;
}

}  // namespace tachy
