// What stands behind a session: it binds input shapes, plans for them, keeps the plans, and runs
// them on its own threads and memory.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/compiled_model.hpp"
#include "ledger/ledger.hpp"
#include "runtime/backend.hpp"
#include "runtime/plan.hpp"
#include "runtime/plan_cache.hpp"
#include "runtime/trace.hpp"
#include "runtime/weight_store.hpp"

namespace tachy {

/// Used by one thread at a time. Executors of one model share `weights`.
class Executor {
 public:
  Executor(std::shared_ptr<const CompiledModel> model, std::shared_ptr<WeightStore> weights,
           std::shared_ptr<const Backend> backend, int threads, const TacticPolicy& policy = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// Plans, packs weights and allocates for these shapes now, rather than in the first run.
  void prepare(std::span<const Shape> input_shapes);

  /// `nullopt` for an output whose shape only a run gives.
  [[nodiscard]] std::vector<std::optional<TensorType>> output_types(
      std::span<const Shape> input_shapes);

  /// Tensors come in the order of the graph's ports. Inputs have the ports' data types; outputs
  /// have `output_types` and overlap nothing. The handle of one that has none is replaced.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// As `run`, into the tensors of an earlier call where they still fit, and else into new ones.
  void run_reusing(std::span<const Tensor> inputs, std::vector<Tensor>& outputs);

  /// As `run`, with a lap for each step of every stage, branch and round of a loop.
  void run_traced(std::span<const Tensor> inputs, std::span<Tensor> outputs, Trace& trace);

  /// Runs `plan`, which stops at a shape that data decides, into tensors for its own outputs. Gives
  /// the milliseconds of each step, in the order of the ledger's rows.
  std::vector<double> run_timed(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// How long an accelerator has worked for it so far, by its own clock; `nullopt` without one.
  [[nodiscard]] std::optional<double> device_ms() const;

  /// The plan for these shapes. It packs no weights and allocates no working memory.
  [[nodiscard]] Ledger ledger(std::span<const Shape> input_shapes);

  /// The same as it is, until the next call.
  [[nodiscard]] const Plan& plan(std::span<const Shape> input_shapes);

  /// What planning has had to say since the last call.
  [[nodiscard]] std::vector<std::string> take_warnings();

  /// Its threads, for the work before and after a run.
  [[nodiscard]] ThreadPool& pool();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tachy
