#include "api/session_state.hpp"

#include <algorithm>
#include <utility>

#include "base/error.hpp"

namespace tachy {

StreamState::StreamState(const SessionState& session, std::size_t stream)
    : executor(session.engine->model, session.engine->weights, session.backend,
               session.streams->pool(stream), session.options.tactics),
      overflow(session.engine->model, session.backend, session.options.nan_search),
      underflow(session.options.nan_search == NanSearch::none ? nullptr : session.engine->model) {}

void StreamState::check_range(std::span<const Tensor> inputs, std::span<const Tensor> outputs) {
  overflow.check(executor, inputs, outputs);
  underflow.check(inputs, outputs);
}

SessionState::SessionState(std::shared_ptr<const Engine::State> shared, SessionOptions::State given,
                           std::size_t own_outputs)
    : engine(std::move(shared)),
      options(std::move(given)),
      backend(backend_named(options.backend, options.gpu)),
      streams(streams_to_run_on(options)),
      model_outputs(own_outputs),
      stream_states_(static_cast<std::size_t>(streams->count())) {
  add_warnings(stream(0).executor.take_warnings());
}

StreamState& SessionState::stream(std::size_t index) {
  std::unique_ptr<StreamState>& state = stream_states_[index];
  if (!state) state = std::make_unique<StreamState>(*this, index);
  return *state;
}

void SessionState::expect_results() const {
  if (!engine->model->has_placeholders || engine->record.allows_placeholders ||
      options.allows_placeholders) {
    return;
  }
  fail_invalid(
      "the engine has random weights or placeholder ranges, so its results are wrong; to run it "
      "all the same, give the session the option 'allow_placeholders'");
}

std::vector<Shape> SessionState::latest_shapes() const {
  const std::lock_guard lock(mutex_);
  return latest_shapes_;
}

void SessionState::set_latest_shapes(std::vector<Shape> shapes) {
  const std::lock_guard lock(mutex_);
  latest_shapes_.swap(shapes);
}

void SessionState::add_warnings(std::vector<std::string> warnings) {
  if (warnings.empty()) return;
  const std::lock_guard lock(mutex_);
  for (std::string& warning : warnings) {
    if (std::ranges::count(warnings_, warning) == 0) warnings_.push_back(std::move(warning));
  }
}

std::vector<std::string> SessionState::all_warnings() const {
  const std::lock_guard lock(mutex_);
  return warnings_;
}

std::vector<std::string> SessionState::take_warnings() {
  const std::lock_guard lock(mutex_);
  return {warnings_.begin() + std::exchange(warnings_taken_, std::ssize(warnings_)),
          warnings_.end()};
}

}  // namespace tachy
