// Files are read by mapping them, and written so that a failure or a slip in a name loses nothing.
#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace tachy {

/// Closes a file descriptor at the end of a scope. It may be the -1 of a call that failed.
class Descriptor {
 public:
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  [[nodiscard]] bool is_open() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }

  /// The caller must close it.
  int release() { return std::exchange(number_, -1); }

 private:
  int number_;
};

/// A whole file, mapped read-only. Tensors that borrow from it hold it as their owner.
class MappedFile {
 public:
  /// Throws an error that names the path and the cause.
  static std::shared_ptr<const MappedFile> open(const std::filesystem::path& path);

  /// The same, of a copy that nothing which happens to the file can change.
  static std::shared_ptr<const MappedFile> open_copy(const std::filesystem::path& path);

  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }
  [[nodiscard]] std::string_view chars() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }

  /// Drops the pages of `range` from resident memory; the next read brings them back. Does nothing
  /// for memory outside this file.
  void release(std::span<const std::byte> range) const;

 private:
  explicit MappedFile(std::span<std::byte> bytes) : bytes_(bytes) {}

  template <class Map>
  static std::shared_ptr<const MappedFile> open_with(const std::filesystem::path& path,
                                                     const Map& map);

  std::span<std::byte> bytes_;
};

/// A file that appears at its path whole, on `commit`, or not at all. It follows symbolic links and
/// keeps the permissions of the file that it replaces, which must be empty or of its own kind; see
/// base/file_content.hpp. What cannot be replaced, such as a pipe or /dev/stdout, is written
/// directly.
class AtomicFile {
 public:
  explicit AtomicFile(std::filesystem::path path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  void commit();

  /// Whether `commit` puts it in the place of whatever file its path leads to.
  [[nodiscard]] bool replaces() const { return !target_.empty(); }

 private:
  std::filesystem::path path_;       ///< As the user gave it, for messages.
  std::filesystem::path target_;     ///< What `commit` replaces; empty when writing directly.
  std::filesystem::path temporary_;  ///< Empty while the new file has no name.
  int descriptor_ = -1;
};

/// Through an `AtomicFile`.
void write_file(const std::filesystem::path& path, std::span<const std::byte> bytes);

}  // namespace tachy
