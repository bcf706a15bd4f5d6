#include "quantize/guard.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "quantize/range_search.hpp"
#include "quantize/widening.hpp"

namespace tachy::quantize {
namespace {

using Readings = std::vector<Reading>;

constexpr std::string_view widening_activity = "widening layers";

/// Reads the error of the draft as it is.
class Judge {
 public:
  Judge(Draft& draft, const Observation& observation, const Workbench& bench)
      : draft_(draft),
        meter_(bench.meter(draft.narrower().graph(), observation.held_out.empty()
                                                         ? observation.kept
                                                         : observation.held_out)) {}

  Readings operator()() const {
    Graph narrow = draft_.narrow();
    narrow_tables(narrow, draft_.narrower().scheme());
    return meter_.read(narrow);
  }

 private:
  Draft& draft_;
  ErrorMeter meter_;
};

/// Finds how many of a list of steps to take.
class WideningSearch {
 public:
  /// `now` is the error without any.
  WideningSearch(Draft& draft, std::span<const Widening> steps, const Judge& judge,
                 const Readings& now, const Workbench& bench)
      : draft_(draft), steps_(steps), judge_(judge), bench_(bench), after_{{0, now}} {}

  bool all_suffice(const Tolerance& wanted) { return suffice(steps_.size(), wanted); }

  /// All, if no fewer are enough. Mostly a few are.
  std::size_t fewest(const Tolerance& wanted) {
    std::size_t too_few = 0;
    std::size_t enough = steps_.size();
    for (std::size_t stride = 2; enough - too_few > 1; stride *= 2) {
      const std::size_t trial = too_few + std::min(stride, (enough - too_few) / 2);
      (suffice(trial, wanted) ? enough : too_few) = trial;
    }
    return enough;
  }

  /// The first `count` and no others. Returns the error that is left.
  const Readings& take(std::size_t count) {
    std::map<std::size_t, Precision> chosen;
    for (const Widening& step : steps_) chosen[step.product] = draft_.narrower().scheme().precision;
    for (const Widening& step : steps_.first(count)) chosen[step.product] = step.precision;
    for (const auto& [product, precision] : chosen) draft_.set_precision(product, precision);
    if (!after_.contains(count)) {
      // How many trials it takes is not known ahead.
      bench_.report(widening_activity, after_.size(), after_.size() + 4);
      after_[count] = judge_();
    }
    return after_[count];
  }

 private:
  bool suffice(std::size_t count, const Tolerance& wanted) {
    return wanted.used_by(take(count)) <= 1;
  }

  Draft& draft_;
  std::span<const Widening> steps_;
  const Judge& judge_;
  const Workbench& bench_;
  std::map<std::size_t, Readings> after_;  ///< By the number of steps.
};

/// Cheap steps towards the aim if they get within the limit, and else any that do. Returns the
/// error that is left.
Readings widen(Draft& draft, const WideningOrder& order, const Judge& judge, const Readings& now,
               const Workbench& bench) {
  const std::optional<double> budget = draft.narrower().scheme().error_budget;
  const Tolerance aim = Tolerance::aim(budget);
  const Tolerance limit = Tolerance::limit(budget);
  WideningSearch cheap(draft, order.cheap, judge, now, bench);
  if (cheap.all_suffice(aim)) return cheap.take(cheap.fewest(aim));
  if (cheap.all_suffice(limit)) return cheap.take(order.cheap.size());
  if (limit.used_by(now) <= 1) return cheap.take(0);
  WideningSearch all(draft, order.all, judge, now, bench);
  return all.take(all.fewest(limit));
}

/// Keeps the clipped ranges only if the held-out feeds agree. Returns the error that is left.
Readings clip_ranges(Draft& draft, LayerErrors& errors, const Judge& judge, Readings before,
                     const Observation& observation, const Workbench& bench) {
  const std::vector<double> unclipped(errors.all().begin(), errors.all().end());
  const std::vector<const ChannelGroup*> clipped = search_ranges(draft, errors, observation, bench);
  if (clipped.empty()) return before;
  const Tolerance aim = Tolerance::aim(draft.narrower().scheme().error_budget);
  if (Readings after = judge(); aim.used_by(after) < aim.used_by(before)) return after;
  for (const ChannelGroup* group : clipped) {
    draft.clip(*group, Equalizer::unclipped);
    for (const std::size_t reader : group->readers) errors.record(reader, unclipped[reader]);
  }
  return before;
}

/// Of the first reading that is too large, or else of the most telling.
Verdict verdict_on(const Readings& readings, const Tolerance& limit) {
  const auto gravity = [&](const Reading& each) {
    return std::pair(limit.used_by({&each, 1}) > 1, each.percent > tolerated_error(each.measure));
  };
  const auto [measure, percent, is_steady] = std::ranges::max(readings, {}, gravity);
  return {measure, percent < 1e30 ? to_digits(percent, 3) : HUGE_VALF,
          static_cast<float>(tolerated_error(measure))};
}

}  // namespace

Verdict guard(Draft& draft, const Observation& observation, const Workbench& bench) {
  const Scheme& scheme = draft.narrower().scheme();
  const Tolerance aim = Tolerance::aim(scheme.error_budget);
  const bool may_clip = !scheme.percentile && !scheme.mirrors_hardware() &&
                        std::ranges::count(draft.precisions(), Precision::int8) != 0;
  const bool may_widen = !scheme.accepts_loss || scheme.error_budget;
  const Judge judge(draft, observation, bench);

  Readings readings = judge();
  if (aim.used_by(readings) > 1 && (may_clip || may_widen)) {
    LayerErrors errors(draft, aim, observation, bench);
    if (may_clip) readings = clip_ranges(draft, errors, judge, readings, observation, bench);
    if (may_widen && aim.used_by(readings) > 1) {
      const WideningOrder order =
          order_widenings(draft, errors, shapes_of(observation.kept.front()));
      readings = widen(draft, order, judge, readings, bench);
      bench.report(widening_activity, 1);
    }
  }
  if (scheme.bias_rounds > 1) {
    draft.refine_biases(bench);
    readings = judge();
  }
  return verdict_on(readings, Tolerance::limit(scheme.error_budget));
}

}  // namespace tachy::quantize
