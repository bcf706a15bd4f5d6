// What a session holds. Each stream has plans and memory of its own, and only the call that has its
// turn touches them. The little that all calls share is behind a mutex.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "api/internals.hpp"
#include "api/underflow_check.hpp"
#include "base/float_mode.hpp"
#include "base/fork_safe_mutex.hpp"
#include "runtime/streams.hpp"
#include "tasks/picture_feed.hpp"
#include "tasks/postprocess.hpp"

namespace tachy {

class SessionState;

struct StreamState {
  StreamState(const SessionState& session, std::size_t stream);

  /// Throws if the executor's latest run left the range of float16.
  void check_range(std::span<const Tensor> inputs, std::span<const Tensor> outputs);

  Executor executor;
  OverflowCheck overflow;
  UnderflowCheck underflow;
  std::optional<Preprocessor> preprocessor;
  std::optional<PictureFeed> picture_feed;
  MaskTensors masks;
  bool refuses_batches = false;         ///< Its batch is dynamic, but only in name.
  std::vector<Tensor> picture_outputs;  ///< Kept, so that `predict` need not allocate them.
};

class SessionState {
 public:
  SessionState(std::shared_ptr<const Engine::State> shared, SessionOptions::State given,
               std::size_t own_outputs);

  /// Made on first use.
  StreamState& stream(std::size_t index);

  void expect_results() const;

  /// Empty before the first run.
  [[nodiscard]] std::vector<Shape> latest_shapes() const;
  void set_latest_shapes(std::vector<Shape> shapes);

  /// Each is kept once, though every stream finds it.
  void add_warnings(std::vector<std::string> warnings);
  [[nodiscard]] std::vector<std::string> all_warnings() const;
  std::vector<std::string> take_warnings();

  std::shared_ptr<const Engine::State> engine;
  SessionOptions::State options;
  std::shared_ptr<const Backend> backend;
  std::shared_ptr<Streams> streams;
  std::size_t model_outputs;  ///< Those before the exposed ones.

 private:
  std::vector<std::unique_ptr<StreamState>> stream_states_;
  mutable ForkSafeMutex mutex_;  ///< For the next three.
  std::vector<Shape> latest_shapes_;
  std::vector<std::string> warnings_;
  std::ptrdiff_t warnings_taken_ = 0;
};

/// The members of a nested class would be exported with `Session`.
struct Session::State : SessionState {
  using SessionState::SessionState;
};

/// One of a session's streams, for the length of one call. The caller's way of rounding reaches no
/// result.
class SessionCall {
 public:
  explicit SessionCall(SessionState& session)
      : session_(session), turn_(*session.streams), stream_(session.stream(turn_.stream())) {}
  SessionCall(const SessionCall&) = delete;
  SessionCall& operator=(const SessionCall&) = delete;
  ~SessionCall() { gather_warnings(); }

  [[nodiscard]] SessionState& session() const { return session_; }
  [[nodiscard]] const Engine::State& engine() const { return *session_.engine; }
  StreamState* operator->() const { return &stream_; }

  void gather_warnings() const { session_.add_warnings(stream_.executor.take_warnings()); }

 private:
  SessionState& session_;
  Streams::Turn turn_;
  FloatMode ieee_{FloatMode::Denormals::keep};
  StreamState& stream_;
};

}  // namespace tachy
