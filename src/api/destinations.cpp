#include "api/destinations.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include "base/error.hpp"
#include "base/file.hpp"
#include "base/shape.hpp"
#include "numpy/npy.hpp"

namespace tachy {
namespace {

/// For files and folders that need not exist yet.
bool same_file_name(const std::filesystem::path& a, const std::filesystem::path& b) {
  const auto resolved = [](const std::filesystem::path& path) {
    std::error_code failure;
    const auto result = weakly_canonical(absolute(path, failure), failure);
    return failure ? path : result / "";
  };
  return resolved(a) == resolved(b);
}

void check_destination(const std::filesystem::path& path, FileContent content,
                       std::span<const std::filesystem::path> sources) {
  std::error_code missing;
  for (const std::filesystem::path& source : sources) {
    if (equivalent(path, source, missing)) {
      fail_invalid("{}: this command reads that file; choose another name for the output",
                   path.string());
    }
  }
  // The reader of a pipe would take a trial for the whole result.
  if (is_other(path, missing)) return;
  const AtomicFile trial(path);  // Never committed, so it leaves nothing behind.
  if (trial.replaces()) check_replaceable(path, content);
}

bool is_seen(FileKind kind) { return kind == FileKind::picture || kind == FileKind::video; }

std::optional<ResultFormat> format_promised_by(const std::filesystem::path& path) {
  if (is_seen(kind_of_file(path))) return ResultFormat::picture;
  if (kind_of_file(path) == FileKind::tensors) return ResultFormat::tensors;
  const std::string extension = extension_of(path);
  if (extension == ".json") return ResultFormat::json;
  if (extension == ".txt" || extension == ".csv") return ResultFormat::text;
  return std::nullopt;
}

/// An archive has the same names in the same order; a lone array has the same type and shape.
bool is_earlier_result(const std::filesystem::path& path, const NamedTensors& tensors) {
  try {
    if (extension_of(path) == ".npy") {
      return type_of(read_npy(path)) == type_of(tensors.front().second);
    }
    const auto same_name = [](const auto& a, const auto& b) { return a.first == b.first; };
    return std::ranges::equal(read_npz(path), tensors, same_name);
  } catch (const Error& error) {
    if (!blames_input(error)) throw;
    return false;
  }
}

}  // namespace

void check_destinations(const std::vector<Destination>& results,
                        const std::vector<std::filesystem::path>& sources) {
  for (std::size_t index = 0; index < results.size(); ++index) {
    const auto& [path, content, flag] = results[index];
    if (!path) continue;
    check_destination(*path, content, sources);
    for (const Destination& earlier : std::span(results).first(index)) {
      if (earlier.path && same_file_name(*earlier.path, *path)) {
        fail_invalid("{}: {} and {} name the same file; each needs a file of its own",
                     path->string(), earlier.flag, flag);
      }
    }
  }
}

void check_extension(const std::optional<std::filesystem::path>& path, ResultFormat format,
                     std::string_view instead) {
  if (std::error_code missing; !path || is_directory(*path, missing)) return;
  if (format_promised_by(*path).value_or(format) == format) return;
  fail_invalid("{}: the name ends in {}, but {}", path->string(), extension_of(*path), instead);
}

void check_tensor_files(const TensorFiles& files) {
  check_extension(
      files.outputs, ResultFormat::tensors,
      "--output writes NumPy files; --json prints the predictions, and --draw draws them");
  check_extension(files.inputs, ResultFormat::tensors, "--save-input writes NumPy files");
  if (files.outputs && files.inputs && same_file_name(*files.outputs, *files.inputs)) {
    fail_invalid("{}: --output and --save-input name the same place", files.outputs->string());
  }
}

NamedTensors named_after(std::span<const Port> ports, std::span<const Tensor> tensors) {
  NamedTensors result;
  for (const Tensor& tensor : tensors) result.emplace_back(ports[result.size()].name, tensor);
  return result;
}

void write_tensors(const std::filesystem::path& path, const NamedTensors& tensors) {
  if (extension_of(path) != ".npy") {
    write_npz(path, tensors);
  } else if (tensors.size() == 1) {
    write_npy(path, tensors.front().second);
  } else {
    fail_invalid("{}: an .npy file holds one array, but there are {} outputs; write an .npz file",
                 path.string(), tensors.size());
  }
}

ResultFiles::ResultFiles(std::filesystem::path place, FileKind kind, const DataListing& listing)
    : place_(std::move(place)), is_folder_(kind_of_file(place_) != kind) {
  if (!is_folder_ && (listing.items.size() != 1 ||
                      (kind == FileKind::tensors &&
                       kind_of_file(listing.items.front().path) == FileKind::video))) {
    refuse_several();
  }
  std::error_code failure;
  for (const DataItem& item : listing.items) {
    if (is_seen(kind_of_file(item.path)) != is_seen(kind)) continue;
    // A link is followed both in reading and in writing.
    for (const auto& source : {std::filesystem::absolute(item.path, failure),
                               std::filesystem::canonical(item.path, failure)}) {
      if (equivalent(place_, is_folder_ ? source.parent_path() : source, failure)) {
        fail_invalid("{}: results there could replace '{}', which this command reads",
                     place_.string(), item.path);
      }
    }
  }
  if (!is_folder_) return;
  create_directories(place_, failure);
  if (failure) fail_invalid("cannot make the folder '{}': {}", place_.string(), failure.message());
}

std::filesystem::path ResultFiles::next(const std::string& name) {
  if (!is_folder_ && std::exchange(is_used_, true)) refuse_several();
  return place_of(name);
}

void ResultFiles::write(const std::string& name, const NamedTensors& tensors) {
  const std::filesystem::path path = next(name);
  if (std::error_code missing; is_folder_ && is_regular_file(path, missing) &&
                               !is_empty(path, missing) && !is_earlier_result(path, tensors)) {
    fail_invalid(
        "{}: a result would replace a file that is no earlier result of this model; choose another "
        "folder, or remove the file first",
        path.string());
  }
  write_tensors(path, tensors);
}

void ResultFiles::refuse_several() const {
  fail_invalid("{}: one file cannot take the results of several samples; name a folder",
               place_.string());
}

}  // namespace tachy
