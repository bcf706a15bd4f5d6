#include "base/error.hpp"

#include <string_view>

namespace tachy {

void fail_out_of_memory(std::string_view purpose) {
  throw Error(ErrorKind::out_of_memory, fmt::format("not enough memory for {}", purpose));
}

void fail_internal(const char* expectation, const char* file, int line) {
  const std::string_view path = file;
  throw Error(ErrorKind::internal,
              fmt::format("bug in Tachy, please report it: expected {} at {}:{}", expectation,
                          path.substr(path.rfind('/') + 1), line));
}

}  // namespace tachy
