// A setter replaces the state, so that copies of an options object never see each other's changes.
#include <utility>

#include "api/internals.hpp"
#include "base/error.hpp"

namespace tachy {
namespace {

/// Far above any machine's CPUs, and low enough that a slip cannot use up the system's threads.
constexpr int most_threads = 1024;

}  // namespace

BuildOptions& BuildOptions::set_shape(std::string input, Shape shape) {
  with_context([&] { return fmt::format("input '{}'", input); }, [&] { element_count(shape); });
  State next = Internals::settings(*this);
  next.shapes.insert_or_assign(std::move(input), std::move(shape));
  state_ = std::make_shared<const State>(std::move(next));
  return *this;
}

BuildOptions& BuildOptions::set_precision(Precision precision) {
  State next = Internals::settings(*this);
  next.precision = precision;
  state_ = std::make_shared<const State>(std::move(next));
  return *this;
}

SessionOptions& SessionOptions::set_threads(int threads) {
  if (threads < 1 || threads > most_threads) {
    fail_invalid("expected 1 to {} threads, found {}", most_threads, threads);
  }
  State next = Internals::settings(*this);
  next.threads = threads;
  state_ = std::make_shared<const State>(std::move(next));
  return *this;
}

SessionOptions& SessionOptions::set_backend(std::string name) {
  State next = Internals::settings(*this);
  next.backend = std::move(name);
  state_ = std::make_shared<const State>(std::move(next));
  return *this;
}

}  // namespace tachy
