// Boxes, scores and classes as outputs of their own, with a row for each object: torchvision's and
// MMDeploy's detectors, exports that end in an NMS, and RT-DETR, D-FINE and DEIM as their authors
// export them.
#include <algorithm>

#include "tasks/picture_feed.hpp"
#include "tasks/separate_outputs.hpp"

namespace tachy {
namespace {

bool has_ports_of_rt_detr(const Graph& graph) {
  const auto has_output = [&](std::string_view name) {
    return std::ranges::count(graph.outputs, name, &GraphPort::name) == 1;
  };
  return std::ranges::any_of(graph.inputs, asks_for_size) && has_output("boxes") &&
         has_output("scores") && has_output("labels");
}

}  // namespace

constexpr HeadReader separate_head{.fields =
                                       "an output of left, top, right and bottom in pixels; one of "
                                       "scores; one of classes' numbers. No NMS is run",
                                   .match = match_separate_outputs,
                                   .has_ports = has_ports_of_rt_detr,
                                   .predict = [](const HeadInput& input) {
                                     return predict_rows(BoxTable(gather_rows(input)), input);
                                   }};

}  // namespace tachy
