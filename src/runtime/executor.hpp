// The implementation of a session. An executor plans for each set of input shapes that it meets
// (planner.hpp), caches the plans, packs their weights, and runs them on its own threads and arena.
// A run with known shapes is then a loop over kernels that allocates nothing. If data decides a
// shape, the run proceeds in stages, each with a cached plan of its own (staged_run.hpp).
#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/compiled_model.hpp"
#include "ledger/ledger.hpp"
#include "runtime/backend.hpp"
#include "runtime/plan.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/streams.hpp"
#include "runtime/weight_store.hpp"

namespace tachy {

/// The timeline of one run. Each step starts where the previous one ended, so the clock is read
/// once a step and the times add up to the run's.
class Trace {
 public:
  struct Lap {
    const LedgerRow* row;  ///< The same in each iteration of a loop.
    double ms;
  };

  /// Clears the laps but keeps their capacity.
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

  /// Records a row that takes no time.
  void pass(const LedgerRow& row) { laps_.push_back({&row, 0}); }

  [[nodiscard]] const std::vector<Lap>& laps() const { return laps_; }

 private:
  using Clock = std::chrono::steady_clock;

  std::vector<Lap> laps_;
  std::vector<std::shared_ptr<const Ledger>> ledgers_;
  Clock::time_point before_;
};

/// Used by one thread at a time. Executors of one model share `weights`.
class Executor {
 public:
  Executor(std::shared_ptr<const CompiledModel> model, std::shared_ptr<WeightStore> weights,
           std::shared_ptr<const Backend> backend, int threads, const TacticPolicy& policy = {});
  /// Executors that share `threads` must not run at the same time.
  Executor(std::shared_ptr<const CompiledModel> model, std::shared_ptr<WeightStore> weights,
           std::shared_ptr<const Backend> backend, const std::shared_ptr<LazyThreadPool>& threads,
           const TacticPolicy& policy);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// Plans, packs weights and allocates for these shapes now, rather than in the first run.
  void prepare(std::span<const Shape> input_shapes);

  /// `nullopt` for an output whose shape only a run gives.
  [[nodiscard]] std::vector<std::optional<TensorType>> output_types(
      std::span<const Shape> input_shapes);

  /// Tensors are in the order of the graph's ports. Inputs have the ports' data types; outputs have
  /// `output_types` and alias nothing. An output with a data-dependent shape is replaced by a new
  /// tensor. On an accelerator, any of them may be in device memory.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// As `run`, but if all outputs are in device memory and only the device has work, it returns
  /// before that is done. The run's error is then thrown by a later `run`, `enqueue` or `wait`.
  void enqueue(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// Waits for the enqueued runs.
  void wait();

  /// The accelerator's queue, on which all runs are. Throws without an accelerator.
  [[nodiscard]] const std::shared_ptr<Queue>& queue();

  /// As `run`, into the tensors of an earlier call where they still fit, and else into new ones.
  void run_reusing(std::span<const Tensor> inputs, std::vector<Tensor>& outputs);

  /// As `run`, recording a lap for each step of every stage, branch and loop iteration.
  void run_traced(std::span<const Tensor> inputs, std::span<Tensor> outputs, Trace& trace);

  /// Runs only the first stage, which is `plan`, into tensors for that plan's outputs. Returns the
  /// milliseconds of each step, in the order of the ledger's rows.
  std::vector<double> run_timed(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// Where kernels have overflowed since the last call; see `take_overflow_flag`. A step has the
  /// same name in every plan. With an accelerator, there is one name for it and one for the host.
  std::set<std::string> take_overflows();

  /// The accelerator's total busy time so far, by its own clock; `nullopt` without one.
  [[nodiscard]] std::optional<double> device_ms() const;

  /// The ledger of the plan for these shapes. Packs no weights and allocates no arena.
  [[nodiscard]] Ledger ledger(std::span<const Shape> input_shapes);

  /// That plan itself, valid until the next call.
  [[nodiscard]] const Plan& plan(std::span<const Shape> input_shapes);

  /// The planner's warnings since the last call.
  [[nodiscard]] std::vector<std::string> take_warnings();

  /// The thread pool, which pre- and post-processing may borrow.
  [[nodiscard]] ThreadPool& pool();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tachy
