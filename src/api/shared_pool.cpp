#include "api/internals.hpp"
#include "base/cpu_count.hpp"
#include "base/error.hpp"
#include "tachy/session.hpp"

namespace tachy {
namespace {

std::shared_ptr<Streams> make_streams(std::optional<int> threads, int streams) {
  return std::make_shared<Streams>(threads ? expect_threads(*threads) : available_cpus(), streams);
}

}  // namespace

SharedPool::SharedPool(std::optional<int> threads, int streams)
    : streams_(make_streams(threads, streams)) {}

int SharedPool::threads() const { return streams_->threads(); }

int SharedPool::streams() const { return streams_->count(); }

std::shared_ptr<Streams> streams_to_run_on(const SessionOptions::State& options) {
  if (!options.pool) return make_streams(options.threads, options.streams.value_or(1));
  if (options.threads || options.streams) {
    fail_invalid("a session with a pool takes its threads and streams from it; set them there");
  }
  return options.pool;
}

}  // namespace tachy
