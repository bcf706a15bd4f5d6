// The CUDA runtime, at its least forgiving: a stream does nothing until it is waited for, device
// memory is out of the host's reach, and new memory holds NaNs.

#include <chrono>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include <cuda_runtime.h>
#include <sys/mman.h>

#include "cuda/issued_macs.hpp"

using Work = std::vector<std::function<void()>>;

struct EmulatedStream {
  Work waiting;
  std::optional<Work> captured;
};

struct EmulatedEvent {
  std::optional<std::chrono::steady_clock::time_point> time;
};

struct EmulatedGraph {
  Work nodes;
};

struct EmulatedExecutable {
  Work nodes;
};

namespace {

struct Allocation {
  std::size_t bytes;
  bool is_on_device;
};

std::mutex device_mutex;
std::map<const std::byte*, Allocation> allocations;
thread_local cudaError_t last_error = cudaSuccess;
thread_local bool is_capturing = false;
thread_local std::string kernel_fault;

cudaError_t fail(cudaError_t error) { return last_error = error; }

cudaError_t allocate(void** memory, Allocation allocation) {
  if (is_capturing) return fail(cudaErrorStreamCaptureUnsupported);
  *memory =
      mmap(nullptr, allocation.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (*memory == MAP_FAILED) return fail(cudaErrorMemoryAllocation);
  std::memset(*memory, 0xFF, allocation.bytes);
  if (allocation.is_on_device) mprotect(*memory, allocation.bytes, PROT_NONE);
  const std::scoped_lock lock(device_mutex);
  allocations.emplace(static_cast<std::byte*>(*memory), allocation);
  return cudaSuccess;
}

cudaError_t release(void* memory, bool is_on_device) {
  const std::scoped_lock lock(device_mutex);
  const auto found = allocations.find(static_cast<std::byte*>(memory));
  if (found == allocations.end() || found->second.is_on_device != is_on_device)
    return fail(cudaErrorInvalidValue);
  munmap(memory, found->second.bytes);
  allocations.erase(found);
  return cudaSuccess;
}

bool lies_in(const void* memory, std::size_t bytes, bool on_device) {
  const auto* first = static_cast<const std::byte*>(memory);
  const std::scoped_lock lock(device_mutex);
  auto found = allocations.upper_bound(first);
  if (found == allocations.begin()) return false;
  const auto& [start, allocation] = *--found;
  return allocation.is_on_device == on_device && first + bytes <= start + allocation.bytes;
}

void protect_device_memory(int access) {
  for (const auto& [start, allocation] : allocations) {
    if (allocation.is_on_device) mprotect(const_cast<std::byte*>(start), allocation.bytes, access);
  }
}

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  (stream->captured ? *stream->captured : stream->waiting).push_back(std::move(work));
  return cudaSuccess;
}

template <class T>
cudaError_t create(T** handle, T value = {}) {
  *handle = new T(std::move(value));
  return cudaSuccess;
}

template <class T>
cudaError_t destroy(T* handle) {
  delete handle;
  return cudaSuccess;
}

}  // namespace

std::optional<std::int64_t> tachy::test::take_issued_macs() {
  return std::exchange(emulator::issued_macs, 0);
}

const char* cudaGetErrorName(cudaError_t /*error*/) { return "emulated"; }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorLaunchFailure) return kernel_fault.c_str();
  return error == cudaErrorMemoryAllocation ? "out of memory"
                                            : "the call breaks a rule of the runtime";
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

cudaError_t cudaGetDeviceCount(int* count) {
  *count = 1;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int /*device*/) {
  *properties = {"Emulated GPU", 7, 5, 1, 64 << 10};
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : fail(cudaErrorInvalidValue);
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) { return allocate(memory, {bytes, true}); }
cudaError_t cudaMallocHost(void** memory, std::size_t bytes) {
  return allocate(memory, {bytes, false});
}
cudaError_t cudaFree(void* memory) { return release(memory, true); }
cudaError_t cudaFreeHost(void* memory) { return release(memory, false); }

cudaError_t cudaMemcpyAsync(void* target, const void* source, std::size_t bytes,
                            cudaMemcpyKind kind, cudaStream_t stream) {
  const bool uploads = kind == cudaMemcpyHostToDevice;
  // Outside a graph, a test may bring memory of its own.
  if (stream->captured && !(lies_in(target, bytes, uploads) && lies_in(source, bytes, !uploads)))
    return fail(cudaErrorInvalidValue);
  return enqueue(stream, [=] { std::memcpy(target, source, bytes); });
}

cudaError_t launch_emulated(const cudaLaunchConfig_t& config, std::function<void()> thread) {
  using namespace tachy::emulator;
  const unsigned threads = config.blockDim.x;
  if (config.gridDim.x == 0 || threads == 0 || threads > most_threads ||
      config.dynamicSmemBytes > most_shared_bytes)
    return fail(cudaErrorInvalidConfiguration);
  return enqueue(config.stream, [=, thread = std::move(thread)] {
    if (kernel_fault.empty())
      kernel_fault = run_grid(config.gridDim.x, threads, config.dynamicSmemBytes, thread);
  });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return create(stream);
}
cudaError_t cudaStreamDestroy(cudaStream_t stream) { return destroy(stream); }

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  if (stream->captured) return fail(cudaErrorStreamCaptureUnsupported);
  const std::scoped_lock lock(device_mutex);
  kernel_fault.clear();
  protect_device_memory(PROT_READ | PROT_WRITE);
  for (const auto& work : std::exchange(stream->waiting, {})) work();
  protect_device_memory(PROT_NONE);
  return kernel_fault.empty() ? cudaSuccess : fail(cudaErrorLaunchFailure);
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode /*mode*/) {
  if (stream->captured) return fail(cudaErrorIllegalState);
  stream->captured.emplace();
  is_capturing = true;
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  std::optional<Work> captured = std::exchange(stream->captured, std::nullopt);
  is_capturing = false;
  return captured ? create(graph, {std::move(*captured)}) : fail(cudaErrorIllegalState);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return create(event); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return destroy(event); }

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned flags) {
  if (stream->captured && flags != cudaEventRecordExternal) return cudaSuccess;
  return enqueue(stream, [=] { event->time = std::chrono::steady_clock::now(); });
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  const auto first = start->time;
  const auto last = end->time;
  if (!first || !last) return fail(cudaErrorInvalidResourceHandle);
  *ms = std::chrono::duration<float, std::milli>(*last - *first).count();
  return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return destroy(graph); }
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) { return destroy(executable); }

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  return create(executable, {graph->nodes});
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return enqueue(stream, [=] {
    for (const auto& node : executable->nodes) node();
  });
}
