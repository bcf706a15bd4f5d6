#pragma once

#include <memory>
#include <vector>

#include <gtest/gtest.h>

#include "runtime/executor.hpp"

namespace tachy::test {

/// Skips the test where there is neither a GPU nor the emulator.
class OnGpu : public testing::Test {
 protected:
  void SetUp() override;
};

std::shared_ptr<const Backend> cuda_backend();

Executor executor_on(std::shared_ptr<const Backend> backend, const Graph& graph);

std::vector<Tensor> run_on(Executor& executor, std::span<const Tensor> inputs);

}  // namespace tachy::test
