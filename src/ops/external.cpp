#include "ops/external.hpp"

#include <mutex>
#include <optional>

#include "base/error.hpp"
#include "base/fork_safe_mutex.hpp"
#include "ops/registry.hpp"

namespace tachy::ops {
namespace {

constexpr std::string_view default_domain = "ai.onnx::";

struct Externals {
  ForkSafeMutex mutex;
  std::map<std::string, External, std::less<>> by_name;
};

Externals& externals_of_process() {
  static Externals externals;
  return externals;
}

std::optional<External> find_external(std::string_view name) {
  Externals& known = externals_of_process();
  const std::scoped_lock lock(known.mutex);
  const auto found = known.by_name.find(name);
  if (found == known.by_name.end()) return std::nullopt;
  return found->second;
}

}  // namespace

std::string external_name(std::string_view domain, std::string_view op) {
  return domain.empty() ? fmt::format("{}{}", default_domain, op)
                        : fmt::format("{}::{}", domain, op);
}

void add_externals(const std::multimap<std::string, External>& externals) {
  Externals& known = externals_of_process();
  const std::scoped_lock lock(known.mutex);
  for (const auto& [name, external] : externals) {
    if (externals.count(name) > 1) fail_invalid("it has the operator {} twice", name);
    if (const auto found = known.by_name.find(name); found != known.by_name.end()) {
      fail_invalid("the operator {} is there already, from {}", name, found->second.origin);
    }
    if (name.starts_with(default_domain) && is_known(name.substr(default_domain.size()))) {
      fail_invalid("the operator {} is built in", name);
    }
  }
  known.by_name.insert(externals.begin(), externals.end());
}

bool is_external(std::string_view name) { return find_external(name).has_value(); }

OperatorPtr make_external(std::string_view name, const Attributes& attributes) {
  if (const std::optional<External> external = find_external(name))
    return external->make(attributes);
  const auto found = attributes.find(external_version);
  const auto* version =
      found == attributes.end() ? nullptr : std::get_if<std::int64_t>(&found->second);
  fail_unsupported("the operator {}{} needs its plugin; give --plugin LIB, or call load_plugin",
                   name, version != nullptr ? fmt::format(", version {},", *version) : "");
}

}  // namespace tachy::ops
