#include "base/file.hpp"

#include <csignal>
#include <cstdlib>
#include <string>

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/resource.h>
#include <unistd.h>

#include "support/errors.hpp"
#include "support/temporary_folder.hpp"

namespace tachy::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;

void write_atomically(const fs::path& path, std::string_view text) {
  AtomicFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace

TEST(MappedFile, NamesWhatItCannotOpen) {
  const TemporaryFolder folder;
  EXPECT_THAT([&] { MappedFile::open(folder / "absent"); }, is_invalid("absent': No such file"));
  EXPECT_THAT([&] { MappedFile::open(folder / "."); }, is_invalid("Is a directory"));
  EXPECT_TRUE(MappedFile::open(folder.write("empty", ""))->bytes().empty());
}

TEST(MappedFile, LosesNothingByReleasing) {
  const TemporaryFolder folder;
  const std::string text(20'000, 'x');
  const auto file = MappedFile::open(folder.write("file", text));
  file->release(file->bytes().subspan(5000, 9000));
  file->release(std::as_bytes(std::span(text)));
  EXPECT_EQ(file->bytes()[8192], std::byte{'x'});
  EXPECT_EQ(text, std::string(20'000, 'x'));
}

TEST(AtomicFile, ChangesNothingUntilItCommits) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  AtomicFile(path).write("abandoned");
  EXPECT_EQ(folder.read("file"), "old");
  write_atomically(path, "new");
  EXPECT_EQ(folder.read("file"), "new");
  EXPECT_THAT(folder.list(), ElementsAre("file"));
}

TEST(AtomicFile, KeepsLinksAndPermissions) {
  const TemporaryFolder folder;
  const fs::perms private_file = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(folder.write("file", "old"), private_file);
  fs::create_symlink("file", folder / "link");
  write_atomically(folder / "link", "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(folder.read("file"), "new");
  EXPECT_EQ(fs::status(folder / "file").permissions(), private_file);
}

TEST(AtomicFile, AppendsToAnOpenDescriptor) {
  const TemporaryFolder folder;
  const int descriptor = ::open(folder.write("log", "one ").c_str(), O_WRONLY | O_APPEND);
  write_atomically("/dev/fd/" + std::to_string(descriptor), "two");
  ::close(descriptor);
  EXPECT_EQ(folder.read("log"), "one two");
}

TEST(AtomicFile, NamesWhatItCannotWrite) {
  const TemporaryFolder folder;
  fs::create_symlink("loop", folder / "loop");
  EXPECT_THAT([&] { write_atomically(folder / "no/file", ""); }, is_invalid("no/file': No such"));
  EXPECT_THAT([&] { write_atomically(folder / ".", ""); }, is_invalid("Is a directory"));
  EXPECT_THAT([&] { write_atomically(folder / "loop", ""); }, is_invalid("symbolic links"));
}

TEST(AtomicFile, KeepsTheOldFileWhenSpaceRunsOut) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  rlimit original{};
  ::getrlimit(RLIMIT_FSIZE, &original);
  const rlimit tight{.rlim_cur = 1000, .rlim_max = original.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  ::setrlimit(RLIMIT_FSIZE, &tight);
  EXPECT_THAT([&] { write_atomically(path, std::string(5000, 'x')); }, is_invalid("too large"));
  ::setrlimit(RLIMIT_FSIZE, &original);
  std::signal(SIGXFSZ, handler);
  EXPECT_EQ(folder.read("file"), "old");
  EXPECT_THAT(folder.list(), ElementsAre("file"));
}

TEST(AtomicFileDeathTest, KeepsTheOldFileWhenKilled) {
  const TemporaryFolder folder;
  const fs::path path = folder.write("file", "old");
  const auto die_while_writing = [&] {
    AtomicFile file(path);
    file.write("half");
    std::raise(SIGKILL);
  };
  EXPECT_EXIT(die_while_writing(), testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(folder.read("file"), "old");
}

}  // namespace tachy::test
