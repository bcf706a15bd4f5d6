#include "measure/memory.hpp"

#include <fstream>
#include <string>

namespace tachy {

std::optional<std::int64_t> peak_resident_bytes() {
  // getrusage would also count the process that this one was forked from.
  std::ifstream status("/proc/self/status");
  std::string word;
  std::int64_t kibibytes = 0;
  while (status >> word) {
    if (word == "VmHWM:" && status >> kibibytes) return kibibytes * 1024;
  }
  return std::nullopt;
}

}  // namespace tachy
