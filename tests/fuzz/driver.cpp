// libFuzzer's entry points, for the target that TACHY_FUZZ_TARGET names. A finding is a crash, a
// sanitizer's report, an internal error, another exception than ours, or a run out of time or
// memory.
#include <algorithm>
#include <cstdlib>

#include "base/error.hpp"
#include "fuzz/mutators.hpp"
#include "fuzz/targets.hpp"

namespace tachy::fuzz {
namespace {

const Target& chosen_target() {
  static const char* const name = std::getenv("TACHY_FUZZ_TARGET");
  const auto found = std::ranges::find(targets(), name == nullptr ? "" : name, &Target::name);
  if (found != targets().end()) return *found;
  fmt::print(stderr, "Set TACHY_FUZZ_TARGET to a target of tests/fuzz/targets.cpp\n");
  std::_Exit(2);
}

Files unpack(const std::uint8_t* data, std::size_t size) {
  Files files;
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  for (WireField& field : parse_fields(input).value_or(std::vector<WireField>()))
    files.push_back(std::move(field.bytes));
  files.resize(chosen_target().files.size());
  return files;
}

std::string pack(const Files& files) {
  std::vector<WireField> fields;
  for (const std::string& file : files)
    fields.push_back({.number = 1, .encoding = WireField::Encoding::delimited, .bytes = file});
  return join_fields(fields);
}

void mutate(Files& files, std::minstd_rand& random) {
  const std::vector<Form>& forms = chosen_target().files;
  std::size_t index = random() % files.size();
  if (forms[index] == Form::fixed || files[index].empty() || random() % 2 == 0) index = 0;
  if (forms[index] == Form::text) mutate_text(files[index], random);
  if (forms[index] == Form::protobuf)
    (random() % 3 == 0 ? mutate_message : mutate_number)(files[index], random);
  if (forms[index] == Form::bytes) mutate_bytes(files[index]);
}

}  // namespace
}  // namespace tachy::fuzz

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tachy::fuzz;
  try {
    chosen_target().run(unpack(data, size));
  } catch (const tachy::Error& error) {
    if (error.kind() == tachy::ErrorKind::internal) throw;
  }
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  using namespace tachy::fuzz;
  std::minstd_rand random(seed);
  Files files = unpack(data, size);
  mutate(files, random);
  const std::string input = pack(files);
  if (input.size() > most) return size;
  std::ranges::copy(input, data);
  return input.size();
}
// NOLINTEND(readability-identifier-naming)
