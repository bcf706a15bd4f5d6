#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "base/file.hpp"
#include "base/shape.hpp"
#include "import/onnx/messages.hpp"

namespace tachy::onnx {

inline constexpr std::int64_t uint4_code = 21;
inline constexpr std::int64_t int4_code = 22;

inline bool is_four_bit(const TensorMessage& message) {
  return message.type_code == uint4_code || message.type_code == int4_code;
}

/// Copies tensors out of a model file, and out of the files beside it that hold external data.
class TensorReader {
 public:
  TensorReader(std::filesystem::path model_path, std::shared_ptr<const MappedFile> model_file)
      : model_path_(std::move(model_path)), model_file_(std::move(model_file)) {}

  Tensor read(const TensorMessage& message);

  /// As `read`, but it also takes 4-bit integers, and gives each a byte.
  Tensor read_widened(const TensorMessage& message);

  /// The files of external data that were read so far.
  [[nodiscard]] const std::vector<std::filesystem::path>& data_files() const { return data_files_; }

 private:
  void count_copy(std::uint64_t bytes);
  Tensor read_external(const TensorType& type, const Properties& place);
  const MappedFile& open_external(std::string_view location);

  std::filesystem::path model_path_;
  std::shared_ptr<const MappedFile> model_file_;
  std::map<std::string_view, std::shared_ptr<const MappedFile>> external_files_;
  std::vector<std::filesystem::path> data_files_;
  std::set<std::filesystem::path> real_files_;  ///< One file has many spellings.
  std::uint64_t external_bytes_ = 0;
  std::uint64_t copied_bytes_ = 0;
};

}  // namespace tachy::onnx
