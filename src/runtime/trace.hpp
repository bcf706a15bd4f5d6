#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "ledger/ledger.hpp"

namespace tachy {

/// The steps of one run, as they followed each other. Each starts where the one before it ended, so
/// the times add up to the run's, for one reading of the clock a step.
class Trace {
 public:
  struct Lap {
    const LedgerRow* row;  ///< The same in each round of a loop.
    double ms;
  };

  /// Forgets the laps, but keeps their memory.
  void start() {
    laps_.clear();
    ledgers_.clear();
    before_ = Clock::now();
  }

  /// Keeps the rows that laps will point to alive.
  void hold(std::shared_ptr<const Ledger> ledger) { ledgers_.push_back(std::move(ledger)); }

  /// `ms` is for a step that a device's clock has timed.
  void lap(const LedgerRow& row, std::optional<double> ms = std::nullopt) {
    const Clock::time_point now = Clock::now();
    laps_.push_back(
        {&row, ms.value_or(std::chrono::duration<double, std::milli>(now - before_).count())});
    before_ = now;
  }

  /// For a row that does nothing.
  void pass(const LedgerRow& row) { laps_.push_back({&row, 0}); }

  [[nodiscard]] const std::vector<Lap>& laps() const { return laps_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<Lap> laps_;
  std::vector<std::shared_ptr<const Ledger>> ledgers_;
  Clock::time_point before_;
};

}  // namespace tachy
