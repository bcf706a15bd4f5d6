// A setter replaces the state, so that copies of an options object never see each other's changes.
#include <utility>

#include "api/backends.hpp"
#include "api/internals.hpp"
#include "base/error.hpp"

namespace tachy {
namespace {

/// Far above any machine's CPUs, and low enough that a slip cannot use up the system's threads.
constexpr int most_threads = 1024;

void expect_some_tactic(const std::string& pattern) {
  if (!matches_any_tactic(pattern)) {
    fail_invalid(
        "the pattern '{}' matches no tactic; it must match a whole name, as 'conv.winograd*' does",
        pattern);
  }
}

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

BuildOptions& BuildOptions::set_tactics_file(std::filesystem::path path) {
  State next = Internals::settings(*this);
  next.tactics_file = std::move(path);
  state_ = std::make_shared<const State>(std::move(next));
  return *this;
}

BuildOptions& BuildOptions::exclude_tactics(std::string pattern) {
  expect_some_tactic(pattern);
  State next = Internals::settings(*this);
  next.exclusions.insert(std::move(pattern));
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

SessionOptions& SessionOptions::exclude_tactics(std::string pattern) {
  expect_some_tactic(pattern);
  State next = Internals::settings(*this);
  next.tactics.exclusions.insert(std::move(pattern));
  state_ = std::make_shared<const State>(std::move(next));
  return *this;
}

SessionOptions& SessionOptions::set_strict_tactics(bool strict) {
  State next = Internals::settings(*this);
  next.tactics.strict = strict;
  state_ = std::make_shared<const State>(std::move(next));
  return *this;
}

}  // namespace tachy
