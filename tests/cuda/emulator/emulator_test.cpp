// The emulator must catch what a GPU would punish.

#include <array>
#include <set>

#include <gmock/gmock.h>
#include <mma.h>

namespace tachy::cuda {
extern unsigned char shared_memory[];
}  // namespace tachy::cuda

namespace tachy::test {
namespace {

using emulator::run_grid;
using testing::HasSubstr;

float* shared_floats() { return reinterpret_cast<float*>(cuda::shared_memory); }

/// What each thread finds of a value that a thread of the other warp wrote.
std::array<unsigned, 64> swap_between_warps(bool has_barrier) {
  std::array<unsigned, 64> found{};
  const auto kernel = [&] {
    shared_floats()[threadIdx.x] = static_cast<float>(threadIdx.x);
    if (has_barrier) __syncthreads();
    found.at(threadIdx.x) = __float_as_uint(shared_floats()[threadIdx.x ^ 32U]);
  };
  EXPECT_EQ(run_grid(1, 64, 256, kernel), "");
  return found;
}

}  // namespace

TEST(Emulator, ShowsAMissingBarrierInEitherDirection) {
  std::set<std::array<unsigned, 64>> with;
  std::set<std::array<unsigned, 64>> without;
  for (int run = 0; run < 32; ++run) {
    with.insert(swap_between_warps(true));
    without.insert(swap_between_warps(false));
  }
  ASSERT_EQ(with.size(), 1);
  EXPECT_EQ(__uint_as_float(with.begin()->at(1)), 33);
  EXPECT_EQ(without.size(), 2);
  EXPECT_FALSE(without.contains(*with.begin()));
}

TEST(Emulator, ShufflesWithinAWarp) {
  const auto kernel = [] {
    EXPECT_EQ(__shfl_xor_sync(~0U, static_cast<float>(threadIdx.x), 5), threadIdx.x ^ 5U);
  };
  EXPECT_EQ(run_grid(2, 64, 0, kernel), "");
}

TEST(Emulator, FaultsWhereThreadsDoNotMeet) {
  const auto below = [](unsigned end) {
    return [=] {
      if (threadIdx.x < end) __syncthreads();
    };
  };
  EXPECT_THAT(run_grid(1, 64, 0, below(5)), HasSubstr("some lanes"));
  EXPECT_THAT(run_grid(1, 64, 0, below(32)), HasSubstr("some warps"));
  EXPECT_EQ(run_grid(1, 64, 0, below(64)), "");
}

TEST(Emulator, FaultsBeyondSharedMemory) {
  EXPECT_THAT(run_grid(1, 32, 124, [] { shared_floats()[threadIdx.x] = 0; }),
              HasSubstr("more shared memory"));
}

TEST(Emulator, HoldsMatricesToTheirRules) {
  const auto store = [](unsigned offset, unsigned stride) {
    nvcuda::wmma::store_matrix_sync(shared_floats() + offset, {}, stride,
                                    nvcuda::wmma::mem_row_major);
  };
  EXPECT_EQ(run_grid(1, 32, 4096, [&] { store(8, 20); }), "");
  EXPECT_THAT(run_grid(1, 32, 4096, [&] { store(4, 20); }), HasSubstr("32 bytes"));
  EXPECT_THAT(run_grid(1, 32, 4096, [&] { store(8, 18); }), HasSubstr("16 apart"));
  EXPECT_THAT(run_grid(1, 32, 4096, [&] { store(threadIdx.x * 8, 20); }), HasSubstr("differ"));
}

TEST(Emulator, KeepsDeviceMemoryFromTheHost) {
  void* memory = nullptr;
  ASSERT_EQ(cudaMalloc(&memory, 4), cudaSuccess);
  EXPECT_DEATH(*static_cast<volatile int*>(memory) = 0, "");
  EXPECT_EQ(cudaFree(memory), cudaSuccess);
}

}  // namespace tachy::test
