#include "media/npz.hpp"

#include <set>
#include <string_view>

#include "base/error.hpp"
#include "base/file.hpp"
#include "media/npy.hpp"
#include "media/zip.hpp"

namespace tachy {
namespace {

constexpr std::string_view member_suffix = ".npy";

void expect_distinct_names(const NamedTensors& tensors) {
  std::set<std::string_view> names;
  for (const auto& [name, tensor] : tensors) {
    if (!names.insert(name).second) fail_invalid("two arrays are named '{}'", name);
  }
}

NamedTensors decode_npz(std::span<const std::byte> archive) {
  NamedTensors tensors;
  unzip_members(archive, [&](std::string_view name, std::span<const std::byte> contents) {
    if (name.ends_with(member_suffix)) name.remove_suffix(member_suffix.size());
    tensors.emplace_back(name, decode_npy(contents));
  });
  expect_distinct_names(tensors);
  return tensors;
}

std::vector<std::byte> encode_npz(const NamedTensors& tensors) {
  expect_distinct_names(tensors);
  std::vector<std::string> preambles(tensors.size());
  std::vector<ZipMember> members;
  for (std::size_t index = 0; index < tensors.size(); ++index) {
    const std::string& name = tensors[index].first;
    const Tensor& tensor = tensors[index].second;
    preambles[index] = with_context([&] { return fmt::format("array '{}'", name); },
                                    [&] { return npy_preamble(type_of(tensor)); });
    members.push_back({name + std::string(member_suffix),
                       {std::as_bytes(std::span(preambles[index])), tensor.bytes()}});
  }
  return zip_members(members);
}

}  // namespace

NamedTensors read_npz(const std::filesystem::path& path) {
  const auto file = MappedFile::open(path);
  return with_context([&] { return path.string(); }, [&] { return decode_npz(file->bytes()); });
}

void write_npz(const std::filesystem::path& path, const NamedTensors& tensors) {
  const std::vector<std::byte> archive =
      with_context([&] { return path.string(); }, [&] { return encode_npz(tensors); });
  AtomicFile file(path);
  file.write(archive);
  file.commit();
}

}  // namespace tachy
