// Other programs, such as FFmpeg. No shell is involved, so arguments may hold any bytes.
#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

#include "base/file.hpp"

namespace tachy {

/// Two connected ends. They are sockets, since writing to a dead process then need raise no signal.
struct Channel {
  static Channel open();

  Descriptor ours;
  Descriptor theirs;
};

/// A file in memory for what a process prints. It keeps only the first megabyte.
class Transcript {
 public:
  Transcript();

  [[nodiscard]] int descriptor() const { return file_.get(); }
  [[nodiscard]] std::string text() const;

 private:
  Descriptor file_;
};

/// It is killed if it is destroyed before `wait`.
class Process {
 public:
  /// The program is looked for in PATH; `nullopt` if it is not there. `descriptors` become its 0,
  /// 1, 2 and so on, with /dev/null for a negative one.
  static std::optional<Process> start(const std::vector<std::string>& arguments,
                                      std::initializer_list<int> descriptors);

  Process(Process&& other) noexcept : id_(std::exchange(other.id_, 0)) {}
  Process& operator=(Process&&) = delete;
  ~Process();

  /// Whether it ended with the status 0.
  bool wait();

 private:
  explicit Process(pid_t id) : id_(id) {}

  pid_t id_;
};

struct ProcessResult {
  bool succeeded;
  std::string output;
  std::string errors;
};

/// Runs a program to its end; `nullopt` if there is no such program.
std::optional<ProcessResult> run_process(const std::vector<std::string>& arguments);

}  // namespace tachy
