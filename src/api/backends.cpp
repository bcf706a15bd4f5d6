#include "api/backends.hpp"

#include "base/error.hpp"
#include "cpu/backend.hpp"

namespace tachy {

std::shared_ptr<const Backend> backend_named(std::string_view name) {
  if (name == "cpu") return cpu::make_backend();
  fail_unsupported("this build has no back end '{}'; it has 'cpu'", name);
}

}  // namespace tachy
