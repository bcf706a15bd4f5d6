// A transposed convolution as one direct convolution for each phase of its stride. The outputs of a
// phase all use the same few taps, so no zero is stuffed between the inputs, and each output is
// written once, through the epilogue.

#include <array>

#include <fmt/core.h>

#include "cpu/lowering/convolution.hpp"
#include "cpu/lowering/row_product.hpp"
#include "cpu/tactics/tactics.hpp"
#include "ops/conv_transpose.hpp"

namespace tachy::cpu {
namespace {

/// Along one axis, the outputs `first + j * stride`. Tap `taps[i]` reads input `j + shifts[i]`.
struct AxisPhase {
  std::int64_t first;
  std::int64_t count;
  std::vector<std::int64_t> taps;
  std::vector<std::int64_t> shifts;
};

std::vector<AxisPhase> phases_along(const ops::WindowAxis& axis) {
  std::vector<AxisPhase> phases;
  for (std::int64_t first = 0; first < std::min(axis.stride, axis.output); ++first) {
    AxisPhase phase{first, divide_up(axis.output - first, axis.stride)};
    for (std::int64_t tap = 0; tap < axis.kernel; ++tap) {
      const std::int64_t distance = first - axis.source(0, tap);
      if (distance % axis.stride != 0) continue;
      phase.taps.push_back(tap);
      phase.shifts.push_back(distance / axis.stride);
    }
    phases.push_back(std::move(phase));
  }
  return phases;
}

struct PhaseTap {
  std::int64_t index;  ///< In the plain weights.
  std::array<std::int64_t, 3> shift;
};

struct Phase {
  std::array<std::int64_t, 3> first;  ///< Depth, height and width.
  std::array<std::int64_t, 3> count;
  std::vector<PhaseTap> taps;
  std::int64_t taps_before = 0;  ///< Of all earlier phases, whose panels come first.
};

Phase combine_phases(const Convolution& conv, const AxisPhase& z, const AxisPhase& y,
                     const AxisPhase& x) {
  Phase phase{{z.first, y.first, x.first}, {z.count, y.count, x.count}};
  for (std::size_t i = 0; i < z.taps.size(); ++i) {
    for (std::size_t j = 0; j < y.taps.size(); ++j) {
      for (std::size_t k = 0; k < x.taps.size(); ++k) {
        phase.taps.push_back({(z.taps[i] * conv.y.kernel + y.taps[j]) * conv.x.kernel + x.taps[k],
                              {z.shifts[i], y.shifts[j], x.shifts[k]}});
      }
    }
  }
  return phase;
}

std::vector<Phase> phases_of(const Convolution& conv) {
  std::vector<Phase> phases;
  std::int64_t taps = 0;
  for (const AxisPhase& z : phases_along(conv.z)) {
    for (const AxisPhase& y : phases_along(conv.y)) {
      for (const AxisPhase& x : phases_along(conv.x)) {
        phases.push_back(combine_phases(conv, z, y, x));
        phases.back().taps_before = taps;
        taps += std::ssize(phases.back().taps);
      }
    }
  }
  return phases;
}

/// `[phase][group][panel][tap][channel][width]`, from `[group][channel][column][tap]`.
Address pack_phases(StepBuilder& step, const Filters& filters, const std::vector<Phase>& phases,
                    std::int64_t width) {
  // Which taps go together depends on the stride and padding, so they are part of the name.
  std::string packing =
      fmt::format("cpu transposed panels of {}, {} groups", width, filters.groups);
  for (const Phase& phase : phases) {
    packing += ", taps";
    for (const PhaseTap& tap : phase.taps) packing += fmt::format(" {}", tap.index);
  }
  const auto packer = [=](const Tensor& plain, std::byte* packed, ThreadPool& pool) {
    const float* weights = plain.values<float>().data();
    const std::int64_t panels = divide_up(filters.columns, width);
    const std::int64_t tap_size = filters.channels * width;
    pool.parallel_for(filters.groups * panels, [&](std::int64_t index, int /*thread*/) {
      const std::int64_t first = index % panels * width;
      const std::int64_t columns = std::min(width, filters.columns - first);
      const float* corner =
          weights + (index / panels * filters.channels * filters.columns + first) * filters.taps;
      for (const Phase& phase : phases) {
        float* target =
            reinterpret_cast<float*>(packed) +
            (phase.taps_before * filters.groups * panels + index * std::ssize(phase.taps)) *
                tap_size;
        for (const PhaseTap& tap : phase.taps) {
          for (std::int64_t channel = 0; channel < filters.channels; ++channel, target += width) {
            const float* source = corner + channel * filters.columns * filters.taps + tap.index;
            for (std::int64_t at = 0; at < columns; ++at) target[at] = source[at * filters.taps];
          }
        }
      }
    });
  };
  return step.pack(filters.value, packing, filters.packed_size(width) * float_bytes, packer);
}

class TransposedConv {
 public:
  TransposedConv(StepBuilder& step, const KernelSet& kernels, const ProductKernel& tile,
                 const Site& site, const Convolution& conv, std::vector<Phase> phases)
      : tile_(tile),
        conv_(conv),
        phases_(std::move(phases)),
        input_(conv.read_pixels(step, site.graph)),
        weights_(pack_phases(step, conv.filters, phases_, tile.columns)),
        result_(step, kernels, site.graph, site.layer()),
        zeros_(static_cast<std::size_t>(conv.input_channels())) {
    // The first phase is the largest.
    const auto [depth, height, width] = phases_.front().count;
    const std::int64_t lines = conv.images * depth * height;
    const std::int64_t fitting = cache_budget / 2 / float_bytes / (width * conv.input_channels());
    blocks_ = std::min(
        lines, round_up(divide_up(lines, std::max<std::int64_t>(fitting, 1)), step.threads()));
    std::int64_t most_taps = 0;
    for (const Phase& phase : phases_) {
      most_taps = std::max(most_taps, std::ssize(phase.taps));
      step.count_macs(
          element_count(std::array{conv.images, element_count(phase.count), std::ssize(phase.taps),
                                   conv.filters.packed_size(tile.columns) / conv.filters.taps}));
    }
    tables_ = step.thread_scratch(divide_up(lines, blocks_) * most_taps * width *
                                  std::int64_t{sizeof(float*)});
  }

  void operator()(const Frame& frame) const {
    // The phases of a block follow one another, while its input is in cache.
    frame.pool().parallel_for(blocks_ * std::ssize(phases_), [&](std::int64_t task, int thread) {
      const Phase& phase = phases_[static_cast<std::size_t>(task) % phases_.size()];
      const Range lines = Range::piece(conv_.images * phase.count[0] * phase.count[1], blocks_,
                                       task / std::ssize(phases_));
      const auto** table = frame.at<const float*>(tables_, thread);
      point(input_.at(frame), phase, lines, table);
      multiply(frame, phase, lines, table);
    });
  }

 private:
  struct Line {
    std::int64_t image;
    std::int64_t z;
    std::int64_t y;
  };

  static Line line_at(const Phase& phase, std::int64_t index) {
    const std::int64_t plane = index / phase.count[1];
    return {plane / phase.count[0], plane % phase.count[0], index % phase.count[1]};
  }

  /// Fills `[line][tap][pixel]`.
  void point(const float* data, const Phase& phase, Range lines, const float** table) const {
    for (std::int64_t index = lines.first; index < lines.end(); ++index) {
      const Line line = line_at(phase, index);
      for (const PhaseTap& tap : phase.taps) {
        const std::int64_t z = line.z + tap.shift[0];
        const std::int64_t y = line.y + tap.shift[1];
        const bool real = is_inside(conv_.z, z) && is_inside(conv_.y, y);
        const std::int64_t start =
            real ? ((line.image * conv_.z.input + z) * conv_.y.input + y) * conv_.x.input : 0;
        for (std::int64_t x = tap.shift[2]; x < tap.shift[2] + phase.count[2]; ++x) {
          *table++ = real && is_inside(conv_.x, x) ? data + (start + x) * input_.row_stride
                                                   : zeros_.data();
        }
      }
    }
  }

  void multiply(const Frame& frame, const Phase& phase, Range lines,
                const float* const* table) const {
    const Filters& filters = conv_.filters;
    const std::int64_t panels = divide_up(filters.columns, tile_.columns);
    const std::int64_t tap_size = filters.channels * tile_.columns;
    PanelProduct product{
        .row_count = phase.count[2],
        .taps = std::ssize(phase.taps),
        .depth = filters.channels,
        .next_panel = frame.at(weights_) + phase.taps_before * filters.groups * panels * tap_size};
    for (std::int64_t panel = 0; panel < filters.groups * panels; ++panel) {
      const std::int64_t column = panel % panels * tile_.columns;
      product.offset = panel / panels * filters.channels;
      product.panel = product.next_panel;
      product.next_panel += product.taps * tap_size;
      product.first_column = panel / panels * filters.columns + column;
      product.columns = std::min<std::int64_t>(tile_.columns, filters.columns - column);
      for (std::int64_t index = 0; index < lines.count; ++index) {
        const Line line = line_at(phase, lines.first + index);
        const std::int64_t z = phase.first[0] + line.z * conv_.z.stride;
        const std::int64_t y = phase.first[1] + line.y * conv_.y.stride;
        const std::int64_t start = (line.image * conv_.z.output + z) * conv_.y.output + y;
        Target target;
        result_.bind_rows(target, frame, start * conv_.x.output + phase.first[2],
                          std::min(conv_.x.stride, conv_.x.output));
        product.rows = table + index * product.taps * product.row_count;
        tile_.run(product, target.to);
      }
    }
  }

  ProductKernel tile_;
  Convolution conv_;
  std::vector<Phase> phases_;
  Matrices input_;
  Address weights_;
  Result result_;
  std::vector<float> zeros_;
  std::int64_t blocks_ = 1;
  Scratch tables_;
};

}  // namespace

Offer propose_transposed_conv(const Site& site, const KernelSet& kernels,
                              const ProductKernel& tile) {
  const Graph& graph = site.graph;
  const Node& node = site.layer().main();
  const auto* op = node.op->as<ops::ConvTranspose>();
  if (op == nullptr || !is_float32(graph, node.inputs[0]) ||
      !graph.values[node.inputs[1]].constant) {
    return std::nullopt;
  }
  const Shape& input = graph.shape(node.inputs[0]);
  const Shape& weights = graph.shape(node.inputs[1]);
  const ops::Window window = op->window(input, weights);
  const auto [z, y, x] = ops::as_volume(window);
  const Filters filters{node.inputs[1], op->group, weights[1], weights[0] / op->group,
                        ops::kernel_area(window)};
  const Convolution conv{node.inputs[0], input.size(), input[0], z, y, x, filters};
  const std::vector<Phase> phases = phases_of(conv);

  double cycles = 0;
  for (const Phase& phase : phases) {
    cycles += static_cast<double>(conv.images * phase.count[0] * phase.count[1] * filters.groups) *
              product_cycles(kernels, tile, phase.count[2],
                             std::ssize(phase.taps) * filters.channels, filters.columns);
  }
  return Proposal{with_cold_weights(cycles, filters.packed_size(tile.columns) * float_bytes) +
                      traffic_cycles(graph, site.layer()),
                  [=, &kernels](StepBuilder& step) -> Kernel {
                    return TransposedConv(step, kernels, tile, site, conv, phases);
                  }};
}

}  // namespace tachy::cpu
