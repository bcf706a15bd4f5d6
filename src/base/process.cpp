#include "base/process.hpp"

#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.hpp"

namespace tachy {
namespace {

constexpr off_t longest_transcript = 1 << 20;

[[noreturn]] void fail_to_start(std::string_view what, int code) {
  fail_invalid("cannot start {}: {}", what, std::generic_category().message(code));
}

}  // namespace

Channel Channel::open() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    fail_to_start("a program", errno);
  }
  // A larger buffer saves wake-ups. The system caps it.
  constexpr int buffer_bytes = 4 << 20;
  for (const int end : ends) {
    ::setsockopt(end, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof buffer_bytes);
  }
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

Transcript::Transcript() : file_(::memfd_create("transcript", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (!file_.is_open() || ::ftruncate(file_.get(), longest_transcript) != 0) {
    fail_to_start("a program", errno);
  }
  ::fcntl(file_.get(), F_ADD_SEALS, F_SEAL_GROW);
}

std::string Transcript::text() const {
  // The process shares the position in the file.
  const off_t length = std::max<off_t>(::lseek(file_.get(), 0, SEEK_CUR), 0);
  std::string text(static_cast<std::size_t>(length), '\0');
  if (::pread(file_.get(), text.data(), text.size(), 0) != length) text.clear();
  return text;
}

std::optional<Process> Process::start(const std::vector<std::string>& arguments,
                                      std::initializer_list<int> descriptors) {
  std::vector<std::string> words = arguments;
  std::vector<char*> pointers(words.size() + 1);
  for (std::size_t index = 0; index < words.size(); ++index) pointers[index] = words[index].data();

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int target = 0; const int source : descriptors) {
    if (source < 0) {
      ::posix_spawn_file_actions_addopen(&actions, target++, "/dev/null", O_RDWR, 0);
    } else {
      ::posix_spawn_file_actions_adddup2(&actions, source, target++);
    }
  }
  pid_t id = 0;
  const int code = ::posix_spawnp(&id, pointers[0], &actions, nullptr, pointers.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (code == ENOENT) return std::nullopt;
  if (code != 0) fail_to_start(arguments.front(), code);
  return Process(id);
}

Process::~Process() {
  if (id_ == 0) return;
  ::kill(id_, SIGKILL);
  wait();
}

bool Process::wait() {
  int status = 0;
  while (id_ != 0 && ::waitpid(id_, &status, 0) < 0 && errno == EINTR) continue;
  id_ = 0;
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

std::optional<ProcessResult> run_process(const std::vector<std::string>& arguments) {
  const Transcript output;
  const Transcript errors;
  std::optional<Process> process =
      Process::start(arguments, {-1, output.descriptor(), errors.descriptor()});
  if (!process) return std::nullopt;
  const bool succeeded = process->wait();
  return ProcessResult{succeeded, output.text(), errors.text()};
}

}  // namespace tachy
