#include "ops/registry.hpp"

#include "base/error.hpp"
#include "ops/cast.hpp"
#include "ops/catalog.hpp"
#include "ops/concat.hpp"
#include "ops/conv.hpp"
#include "ops/gather.hpp"
#include "ops/gelu.hpp"
#include "ops/matrix_product.hpp"
#include "ops/normalization.hpp"
#include "ops/pool.hpp"
#include "ops/resize.hpp"
#include "ops/shape_query.hpp"
#include "ops/slice.hpp"
#include "ops/softmax.hpp"
#include "ops/transpose.hpp"

namespace tachy::ops {
namespace {

Catalog make_catalog() {
  Catalog catalog;
  catalog.add(AveragePool());
  catalog.add(BatchNormalization());
  catalog.add(Cast());
  catalog.add(CastLike());
  catalog.add(Concat());
  catalog.add(Conv());
  catalog.add(Gather());
  catalog.add(GatherElements());
  catalog.add(Gelu());
  catalog.add(Gemm());
  catalog.add(LayerNormalization());
  catalog.add(MatMul());
  catalog.add(MaxPool());
  catalog.add(Resize());
  catalog.add(ShapeOf());
  catalog.add(SizeOf());
  catalog.add(Slice());
  catalog.add(Softmax());
  catalog.add(Softmax(/*is_logarithmic=*/true));
  catalog.add(Split());
  catalog.add(Transpose());
  add_activations(catalog);
  add_binary_operators(catalog);
  add_generators(catalog);
  add_padding_operators(catalog);
  add_reductions(catalog);
  add_reshaping_operators(catalog);
  add_selections(catalog);
  add_unary_operators(catalog);
  return catalog;
}

const Catalog& builtins() {
  static const Catalog catalog = make_catalog();
  return catalog;
}

}  // namespace

OperatorPtr make(std::string_view name, const Attributes& attributes) {
  const auto found = builtins().makers.find(name);
  if (found == builtins().makers.end()) fail_unsupported("the operator {} is not supported", name);
  Fields fields = Fields::reading(attributes);
  OperatorPtr op = found->second(fields);
  if (!fields.attributes().empty()) {
    fail_unsupported("{} has no attribute '{}'", name, fields.attributes().begin()->first);
  }
  return op;
}

bool is_known(std::string_view name) { return builtins().makers.contains(name); }

std::vector<std::string_view> names() {
  std::vector<std::string_view> result;
  for (const auto& [name, maker] : builtins().makers) result.push_back(name);
  return result;
}

}  // namespace tachy::ops
