#pragma once

#include <string>

#include <gmock/gmock.h>

#include "tachy/error.hpp"

namespace tachy::test {

/// Matches a function that throws an Error of this kind whose message holds `text`.
inline auto fails_with(ErrorKind kind, const std::string& text) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::kind, kind),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

inline auto is_invalid(const std::string& text) {
  return fails_with(ErrorKind::invalid_input, text);
}

inline auto is_unsupported(const std::string& text) {
  return fails_with(ErrorKind::unsupported, text);
}

}  // namespace tachy::test
