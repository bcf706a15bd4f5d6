#include "tasks/presets.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.hpp"
#include "tasks/name_files.hpp"

namespace tachy {
namespace {

std::vector<std::string> imagenet_column(bool takes_ids) {
  constexpr std::size_t id_length = 9;
  std::vector<std::string> column;
  for (const std::string_view line : split_fields(name_files::imagenet_txt, "\n")) {
    if (line.starts_with('#')) continue;
    column.emplace_back(takes_ids ? line.substr(0, id_length) : line.substr(id_length + 1));
  }
  return column;
}

bool starts_with_flat_rows(const Graph& graph) {
  return !graph.outputs.empty() &&
         graph.outputs.front().axes.value_or(std::vector<PortAxis>()).size() == 2;
}

Head head_of_rt_detr(const Graph& graph) {
  if (std::ranges::count(graph.inputs, "scale_factor", &GraphPort::name) != 0) return Head::paddle;
  if (graph.outputs.size() == 1) return Head::rt_detr;
  const auto is_column = [](const GraphPort& port) { return port.axes && port.axes->size() == 2; };
  return std::ranges::any_of(std::span(graph.outputs).first(2), is_column) ? Head::separate
                                                                           : Head::deformable_detr;
}

}  // namespace

std::optional<Head> head_of_preset(Preset preset, const Graph& graph) {
  const std::size_t outputs = graph.outputs.size();
  switch (preset) {
    case Preset::imagenet:
    case Preset::ultralytics:
      break;
    case Preset::yolox:
      return Head::yolox;
    case Preset::deepstream:
      return Head::deepstream;
    case Preset::yolov7:
      if (outputs == 1 && starts_with_flat_rows(graph)) return Head::yolov7;
      return outputs == 4 && starts_with_flat_rows(graph) ? Head::separate : Head::yolov5;
    case Preset::yolo_nas:
      if (outputs == 1) return Head::yolov7;
      return outputs == 2 ? Head::yolo_nas : Head::separate;
    case Preset::rt_detr:
      return outputs == 0 ? Head::rt_detr : head_of_rt_detr(graph);
    case Preset::detr:
      return Head::detr;
    case Preset::torchvision:
      return Head::separate;
    case Preset::tensorflow:
      return Head::tensorflow;
  }
  return std::nullopt;
}

std::string hint_on_presets_for(Head head, const Graph& graph) {
  constexpr auto uses = std::to_array<std::pair<Preset, std::string_view>>({
      {Preset::yolox, "it is a YOLOX from 0.1.1 on"},
      {Preset::rt_detr,
       "that was on stretched pictures from 0 to 1, as for RT-DETR, D-FINE and DEIM"},
      {Preset::detr, "that was with torchvision's mean and deviation"},
      {Preset::tensorflow, "it is from TensorFlow's Object Detection API"},
  });
  std::string hint;
  for (const auto& [preset, use] : uses) {
    if (head_of_preset(preset, graph) != head) continue;
    hint += fmt::format("\n  --preset {}, only if {}", word_for(preset), use);
  }
  return hint;
}

const std::vector<std::string>& imagenet_names() {
  static const std::vector<std::string> names = imagenet_column(/*takes_ids=*/false);
  return names;
}

const std::vector<std::string>& imagenet_wordnet_ids() {
  static const std::vector<std::string> ids = imagenet_column(/*takes_ids=*/true);
  return ids;
}

}  // namespace tachy
