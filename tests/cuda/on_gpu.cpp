#include "cuda/on_gpu.hpp"

#include "cpu/backend.hpp"
#include "cuda/backend.hpp"
#include "tachy/error.hpp"

namespace tachy::test {

void OnGpu::SetUp() {
  try {
    static_cast<void>(cuda_backend()->open_queue());
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("cannot run here") == std::string_view::npos) throw;
    GTEST_SKIP() << error.what();
  }
}

std::shared_ptr<const Backend> cuda_backend() { return cuda::make_backend(cpu::make_backend()); }

Executor executor_on(std::shared_ptr<const Backend> backend, const Graph& graph) {
  return {std::make_shared<CompiledModel>(CompiledModel{graph}), std::make_shared<WeightStore>(),
          std::move(backend), 1};
}

std::vector<Tensor> run_on(Executor& executor, std::span<const Tensor> inputs) {
  std::vector<Tensor> outputs;
  executor.run_reusing(inputs, outputs);
  return outputs;
}

}  // namespace tachy::test
