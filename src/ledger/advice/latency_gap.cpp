// A latency, without times for its layers, that the floor does not explain. Its cause is still to
// be found, so there is no change to name, and no saving.
#include <algorithm>

#include <fmt/core.h>

#include "ledger/advice/rules.hpp"
#include "ledger/totals.hpp"

namespace tachy::advice {

Findings on_latency_gap(const Evidence& evidence) {
  const Roofline& roofline = evidence.roofline;
  if (evidence.is_timed() || !roofline.latency_ms || roofline.floors.empty()) return {};
  const double latency = *roofline.latency_ms;
  const PrecisionFloor* const own = roofline.floor_of(roofline.precision);
  // Where the precision is unknown, the slowest has to be assumed.
  const PrecisionFloor& floor =
      own != nullptr ? *own
                     : *std::ranges::max_element(roofline.floors, {}, &PrecisionFloor::floor_ms);
  const double least = own != nullptr ? roofline.floor_ms.value_or(0) : floor.floor_ms;
  if (least <= 0 || latency < 4 * least) return {};

  std::string products;
  for (const PrecisionFloor& each : roofline.floors) {
    if (!each.peak.is_native) continue;
    products += fmt::format("{}{} ms in {}", products.empty() ? "" : ", ",
                            format_measure(each.product_ms), each.peak.precision);
  }
  // The gap may be no more than the work that was not counted.
  const bool is_counted = add_up(evidence.ledger).model_macs.complete;
  return {{.rule = "latency-gap",
           .message = fmt::format(
               "{} ms is {:.0f} times the {} floor of {} ms, too far above it for {}MACs to be the "
               "cause: at the peak they take {}.{}",
               latency, latency / least, floor.peak.precision, format_measure(least),
               is_counted ? "" : "the known ", products,
               is_counted ? "" : " Those that are unknown may be."),
           .next_step = "Time each layer on the device. Look for a low power mode or clock, layers "
                        "that run on the CPU, copies and preprocessing inside the timing, and the "
                        "fixed cost of starting each of many small layers."}};
}

}  // namespace tachy::advice
