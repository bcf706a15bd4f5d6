#include "runtime/allocation_count.hpp"

#include <atomic>
#include <cstdlib>
#include <new>

namespace tachy::test {
namespace {

std::atomic<std::int64_t> allocations = 0;

}  // namespace

std::int64_t allocation_count() { return allocations; }

}  // namespace tachy::test

void* operator new(std::size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  ++tachy::test::allocations;
  return std::malloc(bytes == 0 ? 1 : bytes);
}

void* operator new(std::size_t bytes) {
  void* memory = operator new(bytes, std::nothrow);
  if (memory == nullptr) throw std::bad_alloc();
  return memory;
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }
