#pragma once

#include "graph/late_shaped.hpp"
#include "ops/builtin.hpp"

namespace tachy::ops {

/// As Builtin, for an operator whose results have late shapes. `Op` overrides `arity` itself, as
/// that may depend on its graphs.
template <class Op>
class LateBuiltin : public LateShaped {
 public:
  void declare(Fields& /*fields*/) {}
  void validate() const {}

  [[nodiscard]] std::string_view name() const final { return Op::op_name; }

  [[nodiscard]] Attributes attributes() const final {
    Fields fields = Fields::writing();
    Op(static_cast<const Op&>(*this)).declare(fields);
    return fields.attributes();
  }

 private:
  LateBuiltin() = default;
  friend Op;
};

}  // namespace tachy::ops
