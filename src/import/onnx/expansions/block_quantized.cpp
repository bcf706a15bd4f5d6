// Weights of 2 to 8 bits with a scale for each block. They are decoded when the model is read, and
// then take the engine's precision.
#include <algorithm>
#include <array>
#include <span>
#include <utility>
#include <vector>

#include "base/arithmetic.hpp"
#include "base/error.hpp"
#include "graph/limits.hpp"
#include "import/onnx/expansions/expansions.hpp"
#include "ops/elements.hpp"

namespace tachy::onnx {
namespace {

/// Rows of codes, the first in the low bits of a byte. Each row starts a byte.
class PackedCodes {
 public:
  PackedCodes(Tensor bytes, std::int64_t rows, std::int64_t columns, std::int64_t bits)
      : bytes_(std::move(bytes)), bits_(bits), stride_(divide_up(columns * bits, 8)) {
    if (bytes_.type() != DataType::uint8 || std::ssize(bytes_.bytes()) != rows * stride_) {
      fail_invalid("expected {} bytes of {}-bit codes, found {}", rows * stride_, bits,
                   format_type(type_of(bytes_)));
    }
    data_ = bytes_.values<std::uint8_t>();
  }

  [[nodiscard]] int at(std::int64_t row, std::int64_t column) const {
    const std::int64_t bit = column * bits_;
    return data_[row * stride_ + bit / 8] >> bit % 8 & ((1 << bits_) - 1);
  }

 private:
  Tensor bytes_;
  std::span<const std::uint8_t> data_;
  std::int64_t bits_;
  std::int64_t stride_;
};

std::vector<double> numbers_of(const Tensor& tensor, std::int64_t count, std::string_view noun) {
  if (static_cast<std::int64_t>(tensor.size()) != count) {
    fail_invalid("expected {} {}, found {}", count, noun, tensor.size());
  }
  return ops::load_all<double>(tensor);
}

std::int64_t positive_attribute(const NodeMessage& node, Name name) {
  const std::int64_t value = required_attribute(node, name).integer;
  if (value < 1 || value > most_tensor_elements) {
    fail_invalid("attribute '{}': expected a positive size, found {}", name, value);
  }
  return value;
}

struct BlockMatrix {
  Name codes;
  Name scales;
  Name zero_points;  ///< Packed as the codes are, or floats; by default, the middle code.
  Name groups;       ///< The block of each column, if they are not in order.
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t block = 0;
  std::int64_t bits = 0;
  bool pads_last_block = false;

  [[nodiscard]] std::int64_t blocks() const { return divide_up(columns, block); }
};

std::vector<double> zero_points_of(const NodeWriter& writer, const BlockMatrix& matrix) {
  const std::int64_t blocks = matrix.blocks();
  std::vector<double> zeros(static_cast<std::size_t>(matrix.rows * blocks), 1 << (matrix.bits - 1));
  if (matrix.zero_points.empty()) return zeros;
  const Tensor stored = writer.read(matrix.zero_points);
  if (is_floating(stored.type())) return numbers_of(stored, std::ssize(zeros), "zero points");
  const PackedCodes codes(stored, matrix.rows, blocks, matrix.bits);
  for (std::int64_t index = 0; index < std::ssize(zeros); ++index)
    zeros[index] = codes.at(index / blocks, index % blocks);
  return zeros;
}

std::vector<std::int64_t> blocks_of_columns(const NodeWriter& writer, const BlockMatrix& matrix) {
  std::vector<std::int64_t> blocks(static_cast<std::size_t>(matrix.columns));
  for (std::int64_t column = 0; column < matrix.columns; ++column)
    blocks[column] = column / matrix.block;
  if (matrix.groups.empty()) return blocks;
  blocks = ops::load_all<std::int64_t>(writer.read(matrix.groups));
  const auto is_block = [&](std::int64_t block) { return block >= 0 && block < matrix.blocks(); };
  if (std::ssize(blocks) < matrix.columns || !std::ranges::all_of(blocks, is_block)) {
    fail_invalid("expected one of the {} blocks for each of {} columns", matrix.blocks(),
                 matrix.columns);
  }
  return blocks;
}

Tensor decode_blocks(const NodeWriter& writer, const BlockMatrix& matrix) {
  if (matrix.bits != 2 && matrix.bits != 4 && matrix.bits != 8) {
    fail_unsupported("weights of {} bits are not supported", matrix.bits);
  }
  if (matrix.block < 1) fail_invalid("expected a positive 'block_size'");
  check_tensor_size({matrix.rows, matrix.columns});
  const std::int64_t blocks = matrix.blocks();
  const PackedCodes codes(writer.read(matrix.codes), matrix.rows,
                          matrix.pads_last_block ? blocks * matrix.block : matrix.columns,
                          matrix.bits);
  const Tensor stored_scales = writer.read(matrix.scales);
  const std::vector<double> scales = numbers_of(stored_scales, matrix.rows * blocks, "scales");
  const std::vector<double> zeros = zero_points_of(writer, matrix);
  const std::vector<std::int64_t> block_of = blocks_of_columns(writer, matrix);

  Tensor weights(stored_scales.type(), {matrix.rows, matrix.columns});
  std::vector<double> values(static_cast<std::size_t>(matrix.columns));
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      const std::int64_t block = row * blocks + block_of[column];
      values[column] = (codes.at(row, column) - zeros[block]) * scales[block];
    }
    ops::store<double>(values, weights, row * matrix.columns);
  }
  return weights;
}

Names expand_matmul_bits(NodeWriter& writer, const NodeMessage& node) {
  if (integer_or(node, "weight_prepacked", 0) != 0) {
    fail_unsupported("its weights are laid out for a GPU");
  }
  const Tensor weights = decode_blocks(writer, {.codes = required_input(node, 1),
                                                .scales = required_input(node, 2),
                                                .zero_points = optional_name(node.inputs, 3),
                                                .groups = optional_name(node.inputs, 4),
                                                .rows = positive_attribute(node, "N"),
                                                .columns = positive_attribute(node, "K"),
                                                .block = positive_attribute(node, "block_size"),
                                                .bits = integer_or(node, "bits", 4),
                                                .pads_last_block = true});
  const Name product = writer.add_main(
      "MatMul", {required_input(node, 0), writer.add("Transpose", {writer.constant(weights)})});
  return {writer.plus(product, optional_name(node.inputs, 5))};
}

/// The two codebooks of bitsandbytes: a 4-bit float, and quantiles of the normal distribution.
constexpr std::array<std::array<float, 16>, 2> codebooks{
    {{0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, 0, -1.0F / 192, -2.0F / 3, -1,
      -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
     {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.09105004F, 0,
      0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F, 0.72295684F, 1}}};

/// Its blocks run on from row to row, and the first code is in the high bits of a byte.
Names expand_matmul_bnb4(NodeWriter& writer, const NodeMessage& node) {
  const std::int64_t book = required_attribute(node, "quant_type").integer;
  if (book != 0 && book != 1) fail_unsupported("the 'quant_type' {} is not supported", book);
  const Shape shape{positive_attribute(node, "N"), positive_attribute(node, "K")};
  check_tensor_size(shape);
  const std::int64_t count = element_count(shape);
  const std::int64_t block = positive_attribute(node, "block_size");
  const PackedCodes codes(writer.read(required_input(node, 1)), 1, count, 4);
  const Tensor peaks = writer.read(required_input(node, 2));
  const std::vector<double> scales = numbers_of(peaks, divide_up(count, block), "scales");
  std::vector<double> values(static_cast<std::size_t>(count));
  for (std::int64_t index = 0; index < count; ++index)
    values[index] = codebooks[book][codes.at(0, index ^ 1)] * scales[index / block];
  Name weights = writer.constant(ops::make_tensor<double>(peaks.type(), shape, values));
  if (integer_or(node, "transB", 1) != 0) weights = writer.add("Transpose", {weights});
  return {writer.add_main("MatMul", {required_input(node, 0), weights})};
}

bool holds_four_bits(const NodeWriter& writer, Name name) {
  const TensorMessage* const stored = writer.stored(name);
  return stored != nullptr && is_four_bit(*stored);
}

Name widened(NodeWriter& writer, Name name) {
  return holds_four_bits(writer, name) ? writer.constant(writer.read(name)) : name;
}

Names expand_dequantize(NodeWriter& writer, const NodeMessage& node) {
  const Name values = optional_name(node.inputs, 0);
  if (!holds_four_bits(writer, values) && node.domain != microsoft) return {};
  return {writer.add_main("DequantizeLinear",
                          {widened(writer, values), required_input(node, 1),
                           widened(writer, optional_name(node.inputs, 2))},
                          node.attributes)};
}

Names expand_block_gather(NodeWriter& writer, const NodeMessage& node) {
  const Name codes = required_input(node, 0);
  const Name scales = required_input(node, 2);
  const Name zero_points = optional_name(node.inputs, 3);
  const std::int64_t axis = integer_or(node, "quantize_axis", 1);
  const std::int64_t block = integer_or(node, "block_size", 128);
  Name table;
  if (holds_four_bits(writer, codes)) {
    table = writer.add("DequantizeLinear",
                       {widened(writer, codes), scales, widened(writer, zero_points)},
                       {integer_message("axis", axis), integer_message("block_size", block)});
  } else {
    const Shape shape = writer.read(codes).shape();
    const std::int64_t bits = integer_or(node, "bits", 4);
    if (shape.size() != 2 || (axis != 1 && axis != -1) || bits < 1) {
      fail_unsupported("packed bytes must be a matrix with blocks along its rows");
    }
    table = writer.constant(decode_blocks(
        writer, {codes, scales, zero_points, "", shape[0], shape[1] * 8 / bits, block, bits}));
  }
  return {writer.add_main("Gather", {table, required_input(node, 1)},
                          {integer_message("axis", integer_or(node, "gather_axis", 0))})};
}

}  // namespace

void add_block_quantized_operators(Expansions& table) {
  table.insert({
      {{"", "DequantizeLinear"}, expand_dequantize},
      {{microsoft, "DequantizeLinear"}, expand_dequantize},
      {{microsoft, "GatherBlockQuantized"}, expand_block_gather},
      {{microsoft, "MatMulBnb4"}, expand_matmul_bnb4},
      {{microsoft, "MatMulNBits"}, expand_matmul_bits},
  });
}

}  // namespace tachy::onnx
