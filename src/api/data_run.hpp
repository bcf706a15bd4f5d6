// What the functions that stream data through a model share.
#pragma once

#include <filesystem>
#include <functional>
#include <future>
#include <span>
#include <vector>

#include "api/job.hpp"
#include "datasets/data_source.hpp"

namespace tachy {

/// Logs what was skipped.
DataListing list_with_notes(std::span<const std::filesystem::path> places, Log& log,
                            const std::optional<std::string>& split = std::nullopt);

/// For when no pictures are prepared.
void warn_of_unused_preprocessing(const BuildOptions& options, Log& log);

/// An engine's sessions and data, batch by batch.
///
/// A video's frames run in several streams, each with a share of the threads. A stream never waits
/// for another, so it loses less than one team of all the threads does when FFmpeg takes a core.
class DataRun {
 public:
  /// The job's log must outlive it.
  DataRun(const Job& job, const Engine& engine, DataListing listing,
          NanSearch search = NanSearch::sample, bool rounds_up = false);

  [[nodiscard]] DataSource& source() { return source_; }

  /// The ports of the outputs, with any that are exposed.
  [[nodiscard]] const std::vector<Port>& ports() {
    return Internals::engine(streams_.front().session).outputs;
  }

  using UseOutputs = std::function<void(const Batch&, std::span<const Tensor> outputs)>;

  /// Runs all of the data. Both functions are called on this thread, in the data's order.
  void run(const UseOutputs& use, const DataSource::OnUnreadable& on_unreadable = {});

 private:
  struct Stream {
    Session session;
    Batch batch;
    std::vector<Tensor> outputs;
    std::future<void> running;  ///< Last, since it waits for the thread that uses the others.
  };

  void check_first(const Batch& batch) const;
  void start(Stream& stream, Batch batch);
  void finish(Stream& stream, const UseOutputs& use);

  Log* log_;
  Engine engine_;
  NamedShapes shapes_;
  DataSource source_;
  std::vector<Stream> streams_;
};

/// Throws if the user gave a limit that such predictions do not have.
void check_limits_apply(const PredictOptions& options, const OutputFormat& format, Log& log);

}  // namespace tachy
