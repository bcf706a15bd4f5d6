// What stands behind a session: it binds input shapes, plans for them, keeps the plans, and runs
// them on its own threads and memory.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "engine/compiled_model.hpp"
#include "ledger/ledger.hpp"
#include "runtime/backend.hpp"
#include "runtime/weight_store.hpp"

namespace tachy {

/// Used by one thread at a time. Executors of one model share `weights`.
class Executor {
 public:
  Executor(std::shared_ptr<const CompiledModel> model, std::shared_ptr<WeightStore> weights,
           std::shared_ptr<const Backend> backend, int threads);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  /// Plans, packs weights and allocates for these shapes now, rather than in the first run.
  void prepare(std::span<const Shape> input_shapes);

  [[nodiscard]] std::vector<TensorType> output_types(std::span<const Shape> input_shapes);

  /// Tensors come in the order of the graph's ports. Inputs have the ports' data types; outputs
  /// have `output_types` and overlap nothing.
  void run(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// A run that also gives the milliseconds of each step, in the order of the ledger's rows.
  std::vector<double> run_timed(std::span<const Tensor> inputs, std::span<Tensor> outputs);

  /// The plan for these shapes. It packs no weights and allocates no working memory.
  [[nodiscard]] Ledger ledger(std::span<const Shape> input_shapes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tachy
