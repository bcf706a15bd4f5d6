// Runs a plan that has steps of a device. Each stretch of them is recorded once, and then started
// with one call; the host's steps run in between, when the stretch before them has ended.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "runtime/plan.hpp"
#include "runtime/queue.hpp"

namespace tachy {

/// Runs or records one step, and names its layer in an error.
void run_step(const Plan& plan, const Step& step, const Frame& frame);

class Replay {
 public:
  /// The plan must outlive it. Only the addresses of inputs and outputs may change afterwards.
  /// Unless it `times_steps`, a stretch is timed as a whole, and its first step is given that time.
  Replay(const Plan& plan, const Frame& frame, bool times_steps);

  /// Gives the milliseconds of each step.
  std::span<const double> run(const Frame& frame);

  /// Of the latest run.
  [[nodiscard]] double device_ms() const { return device_ms_; }

 private:
  struct Stretch {
    std::vector<std::size_t> steps;        ///< That start a timed part.
    std::unique_ptr<Recording> recording;  ///< Null for a step of the host.
  };

  const Plan* plan_;
  std::vector<Stretch> stretches_;
  std::vector<double> part_ms_;
  std::vector<double> step_ms_;
  double device_ms_ = 0;
};

}  // namespace tachy
