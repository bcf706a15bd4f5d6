#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tachy/engine.hpp"
#include "tachy/export.hpp"
#include "tachy/tensor.hpp"

namespace tachy {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;
using NamedShapes = std::map<std::string, Shape>;

/// Where an engine runs. Setters can be chained.
class TACHY_API SessionOptions {
 public:
  struct State;

  /// By default, as many as the process's CPU affinity and container quota allow.
  SessionOptions& set_threads(int threads);

  /// "cpu" by default.
  SessionOptions& set_backend(std::string name);

  /// As `BuildOptions::exclude_tactics`, for this session alone.
  SessionOptions& exclude_tactics(std::string pattern);

  /// Makes planning throw, rather than warn, where a pin of the engine does not apply.
  SessionOptions& set_strict_tactics(bool strict);

 private:
  friend struct Internals;

  std::shared_ptr<const State> state_;
};

/// Runs an engine on its own threads and memory. It belongs to one thread at a time: a call that
/// overlaps another one throws. It stays usable after an error.
///
/// Where a method takes input shapes, only inputs with late sizes need one; those that are left out
/// keep their shape of the latest run.
class TACHY_API Session {
 public:
  struct State;

  explicit Session(const Engine& engine, const SessionOptions& options = {});
  Session(Session&&) noexcept;
  Session& operator=(Session&&) noexcept;
  ~Session();

  [[nodiscard]] int threads() const;

  /// Returns every output, in the model's order. Those named in `buffers` are written there, and
  /// the others own their memory. A buffer must not overlap an input or another buffer, and must
  /// have the shape of its output, also where only the run tells what that is.
  NamedTensors run(const NamedTensors& inputs, const NamedTensors& buffers = {});

  /// Plans and packs weights now, so that the first run is as fast as the rest.
  void prepare(const NamedShapes& input_shapes = {});

  /// Leaves out the outputs whose shapes depend on the data.
  [[nodiscard]] NamedShapes output_shapes(const NamedShapes& input_shapes = {});

  /// The account of every step, as the JSON document that `tachy inspect --json` prints.
  [[nodiscard]] std::string ledger(const NamedShapes& input_shapes = {});

  /// What planning has had to say since the last call, such as that a pin does not apply. Any
  /// method that meets new input shapes plans.
  [[nodiscard]] std::vector<std::string> take_warnings();

 private:
  friend struct Internals;

  [[nodiscard]] State& state() const;

  std::unique_ptr<State> state_;
};

}  // namespace tachy
