#include "import/onnx/tensor_reader.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <optional>
#include <system_error>

#include "base/error.hpp"
#include "base/shape.hpp"
#include "graph/limits.hpp"
#include "import/imported_model.hpp"
#include "ops/elements.hpp"
#include "ops/onnx_types.hpp"

namespace tachy::onnx {
namespace {

namespace fs = std::filesystem;

static_assert(std::endian::native == std::endian::little, "ONNX stores raw data little-endian");

/// A copy that does not keep the file's pages resident.
Tensor move_out(const MappedFile& file, const TensorType& type, std::span<const std::byte> bytes) {
  Tensor tensor = stored_tensor(type, bytes);
  file.release(bytes);
  return tensor;
}

Tensor read_listed(const TensorType& type, const TensorMessage& message) {
  if (type.type == DataType::float32)
    return stored_tensor(type, std::as_bytes(std::span(message.floats)));
  if (type.type == DataType::float64)
    return stored_tensor(type, std::as_bytes(std::span(message.doubles)));
  // 16-bit floats are listed as their bits.
  const DataType listed = is_floating(type.type) ? DataType::uint16 : type.type;
  const Tensor stored =
      ops::make_tensor<std::int64_t>(listed, {std::ssize(message.integers)}, message.integers);
  return stored_tensor(type, stored.bytes());
}

std::optional<std::uint64_t> number_at(const Properties& properties, std::string_view key) {
  const auto found = properties.find(key);
  if (found == properties.end()) return std::nullopt;
  const std::string_view text = found->second;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    fail_invalid("expected a number as the {} of its external data, found '{}'", key, text);
  }
  return number;
}

/// With every symbolic link followed.
fs::path real_path(const fs::path& path) {
  std::error_code error;
  fs::path real = fs::weakly_canonical(path, error);
  if (error) fail_invalid("cannot open '{}': {}", path.string(), error.message());
  return real;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

}  // namespace

Tensor TensorReader::read(const TensorMessage& message) {
  if (message.made) return message.made;
  const TensorType type{ops::data_type_from_onnx(message.type_code), message.dims};
  check_tensor_size(type.shape);
  Tensor tensor;
  if (message.is_external) {
    tensor = read_external(type, message.external_data);
  } else if (message.raw) {
    tensor = move_out(*model_file_, type, std::as_bytes(std::span(*message.raw)));
  } else {
    tensor = read_listed(type, message);
  }
  count_copy(tensor.bytes().size());
  if (type.type == DataType::boolean) {
    for (std::byte& byte : tensor.mutable_bytes()) byte = std::min(byte, std::byte{1});
  }
  return tensor;
}

Tensor TensorReader::read_widened(const TensorMessage& message) {
  if (!is_four_bit(message)) return read(message);
  check_tensor_size(message.dims);
  TensorMessage pairs = message;
  pairs.type_code = ops::onnx_number_of(DataType::uint8);
  pairs.dims = {(element_count(message.dims) + 1) / 2};
  const Tensor packed = read(pairs);
  const std::span<const std::uint8_t> bytes = packed.values<std::uint8_t>();
  const bool is_signed = message.type_code == int4_code;
  Tensor tensor(is_signed ? DataType::int8 : DataType::uint8, message.dims);
  for (std::size_t index = 0; std::byte & element : tensor.mutable_bytes()) {
    const int code = bytes[index / 2] >> (index % 2 * 4) & 15;
    element = static_cast<std::byte>(is_signed ? (code ^ 8) - 8 : code);
    ++index;
  }
  return tensor;
}

void TensorReader::count_copy(std::uint64_t bytes) {
  // A listed integer of one byte becomes eight.
  const std::uint64_t stored = model_file_->bytes().size() + external_bytes_;
  copied_bytes_ += bytes;
  if (copied_bytes_ > 8 * stored) check_repeated_bytes(copied_bytes_ - 8 * stored);
}

Tensor TensorReader::read_external(const TensorType& type, const Properties& place) {
  const auto location = place.find("location");
  if (location == place.end()) fail_invalid("its external data has no location");
  const MappedFile& file = open_external(location->second);
  const std::uint64_t offset = number_at(place, "offset").value_or(0);
  const std::uint64_t length = number_at(place, "length").value_or(byte_count(type));
  const std::uint64_t size = file.bytes().size();
  if (offset > size || length > size - offset) {
    fail_invalid("expected {} bytes at offset {} of '{}', which has only {}", length, offset,
                 location->second, size);
  }
  return move_out(file, type, file.bytes().subspan(offset, length));
}

const MappedFile& TensorReader::open_external(std::string_view location) {
  if (const auto known = external_files_.find(location); known != external_files_.end()) {
    return *known->second;
  }
  // A model must not be able to copy any file that it names into an engine. Download caches keep a
  // model and its data as links into one other folder, so the model's real folder counts as well.
  const fs::path folder = model_path_.has_parent_path() ? model_path_.parent_path() : ".";
  const fs::path relative = fs::path(location).lexically_normal();
  const auto stays_inside = [&] {
    if (relative.empty() || relative.is_absolute() || *relative.begin() == "..") return false;
    const fs::path real = real_path(folder / relative);
    return is_within(real, real_path(folder)) ||
           real.parent_path() == real_path(model_path_).parent_path();
  };
  if (location.find('\0') != std::string_view::npos || !stays_inside()) {
    fail_invalid("external data must lie inside the model's folder, but '{}' does not", location);
  }
  const auto& file = external_files_[location] = MappedFile::open(folder / relative);
  if (real_files_.insert(real_path(folder / relative)).second)
    external_bytes_ += file->bytes().size();
  data_files_.push_back(folder / relative);
  return *file;
}

}  // namespace tachy::onnx
