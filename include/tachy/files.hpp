// From files to files: what `tachy build` and `tachy run` call. Each destination is checked before
// the long work, and never replaces a file that the call reads, or one of another kind.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tachy/error.hpp"
#include "tachy/export.hpp"
#include "tachy/model.hpp"
#include "tachy/picture.hpp"

// With `{}` on each member, a program that names only some of them gets no compiler warning.
// NOLINTBEGIN(readability-redundant-member-init)
namespace tachy {

struct BuildFileOptions {
  ModelOptions model{};  ///< The engine's pins are checked against its session.
  std::optional<std::filesystem::path> save_calibration{};
};

/// Builds the model, and saves the engine as `output`.
TACHY_API Engine build_file(const std::filesystem::path& model, const std::filesystem::path& output,
                            const BuildFileOptions& options = {});

/// Each is a NumPy file; for several samples, a folder.
struct TensorFiles {
  std::optional<std::filesystem::path> outputs{};
  std::optional<std::filesystem::path> inputs{};  ///< As the model gets them.
};

struct RunOptions {
  ModelOptions model{};
  TensorFiles save{};
};

/// Runs once, and returns every output.
TACHY_API NamedTensors run_once(const Model& model, const RunInputs& inputs,
                                const RunOptions& options = {});

struct PredictFilesOptions {
  ModelOptions model{};
  PredictOptions predict{};
  TensorFiles save{};
  /// A folder for the pictures and videos with their predictions; for one of them, also a file.
  /// Only an earlier drawing is ever replaced.
  std::optional<std::filesystem::path> draw{};
  /// Gets each sample's file and predictions; a video's come frame by frame.
  std::function<void(const std::string& path, std::span<const Prediction>)> on_predictions{};
  /// Gets a picture or a video that cannot be read. The others still run, and the call throws at
  /// its end.
  std::function<void(const Error& error)> on_unreadable{};
  /// Gets the predictions as text, piece by piece: lines to read, or with `json` one document.
  std::function<void(std::string_view text)> print{};
  bool json = false;
  /// A folder for a text file of each sample's predictions, in the form of YOLO's labels.
  std::optional<std::filesystem::path> save_txt{};
  bool save_scores = false;  ///< Ends each of their lines with the score.
  /// After each frame of a video: how many there have been, and the share of all data that is done.
  std::function<void(std::int64_t frames, double done)> on_frame{};
};

/// Streams pictures, videos or NumPy files through the model in its own batches, with constant
/// memory. Each of `data` is a file, a folder, a list of files or a data.yaml.
TACHY_API void predict_files(const Model& model, const std::vector<std::filesystem::path>& data,
                             const PredictFilesOptions& options);

/// A line for each port, and for the preprocessing, the task and the classes.
TACHY_API std::vector<std::string> summarize(const Engine& engine);

/// A few lines: the tensor's type, shape, first elements, range, mean and NaNs.
TACHY_API std::string summarize(std::string_view name, const Tensor& tensor);

}  // namespace tachy
// NOLINTEND(readability-redundant-member-init)
