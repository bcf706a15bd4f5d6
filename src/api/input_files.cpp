#include "api/input_files.hpp"

#include <algorithm>

#include "api/internals.hpp"
#include "api/ports.hpp"
#include "base/error.hpp"
#include "measure/random_input.hpp"
#include "numpy/npy.hpp"
#include "pictures/picture_file.hpp"
#include "pictures/preprocessor.hpp"

namespace tachy {
namespace {

InputFile locate_input(const Engine& engine, const std::string& argument) {
  for (const Port& port : engine.inputs()) {
    if (argument.starts_with(port.name + '=')) {
      return {port.name, argument.substr(port.name.size() + 1)};
    }
  }
  const std::size_t equals = argument.find('=');
  std::error_code missing;
  if (equals == std::string::npos || std::filesystem::exists(argument, missing)) {
    return {.path = argument};
  }
  const std::string name = argument.substr(0, equals);
  find_port(engine.inputs(), name, "input");  // Throws, with the names that there are.
  return {name, argument.substr(equals + 1)};
}

NamedTensors read_archive(const InputFile& file) {
  NamedTensors arrays = read_npz(file.path);
  if (!file.name) return arrays;
  const auto found = arrays.size() == 1
                         ? arrays.begin()
                         : std::ranges::find(arrays, *file.name, &NamedTensors::value_type::first);
  if (found == arrays.end()) {
    fail_invalid("{}: none of its {} arrays is named '{}'", file.path.string(), arrays.size(),
                 *file.name);
  }
  return {{*file.name, found->second}};
}

NamedTensors read_as_picture(const Engine& engine, const InputFile& file) {
  const CompiledModel& model = *Internals::state(engine)->model;
  const Preprocessing settings = required_preprocessing(model);
  if (file.name && file.name != settings.input) {
    fail_invalid("{}: the input that takes pictures is '{}', not '{}'", file.path.string(),
                 settings.input, *file.name);
  }
  const std::vector pictures{read_picture(file.path)};
  ThreadPool this_thread(1);
  return {
      {settings.input, Preprocessor(settings, model.graph).prepare(pictures, this_thread).tensor}};
}

NamedTensors read_input_file(const Engine& engine, const InputFile& file) {
  if (kind_of_file(file.path) == FileKind::picture) return read_as_picture(engine, file);
  if (extension_of(file.path) == ".npz") return read_archive(file);
  if (file.name) return {{*file.name, read_npy(file.path)}};
  std::vector<Port> free = engine.inputs();
  std::erase_if(free, [](const Port& port) { return bool{port.fixed_value}; });
  if (free.size() != 1) {
    fail_invalid("{0}: the model has {1} inputs; say which this is with --input NAME={0}",
                 file.path.string(), engine.inputs().size());
  }
  return {{free.front().name, read_npy(file.path)}};
}

}  // namespace

InputFiles::InputFiles(const Engine& engine, const RunInputs& inputs)
    : engine_(engine), tensors_(inputs.tensors) {
  in_port_order(engine.inputs(), tensors_, "input");  // Throws on a wrong name or type.
  for (const std::string& argument : inputs.files) files_.push_back(locate_input(engine, argument));
}

std::vector<std::filesystem::path> InputFiles::paths() const {
  std::vector<std::filesystem::path> all(files_.size());
  std::ranges::transform(files_, all.begin(), &InputFile::path);
  return all;
}

NamedTensors InputFiles::read() const {
  NamedTensors inputs = tensors_;
  for (const InputFile& file : files_) {
    const NamedTensors arrays = read_input_file(engine_, file);
    inputs.insert(inputs.end(), arrays.begin(), arrays.end());
    // Checked file by file, so that a wrong name or type is blamed on the right one.
    with_context([&] { return file.path.string(); },
                 [&] { in_port_order(engine_.inputs(), inputs, "input"); });
  }
  return inputs;
}

std::vector<Tensor> random_inputs(const Engine& engine, const NamedShapes& shapes) {
  std::vector<Tensor> inputs;
  for (const Port& port : engine.inputs()) {
    inputs.push_back(random_input(port, shapes.at(port.name)));
  }
  return inputs;
}

std::vector<Port> missing_inputs(const Engine& engine, const NamedTensors& inputs) {
  const std::vector<Tensor> given = in_port_order(engine.inputs(), inputs, "input");
  std::vector<Port> missing;
  for (std::size_t index = 0; index < given.size(); ++index) {
    if (!given[index]) missing.push_back(engine.inputs()[index]);
  }
  return missing;
}

NamedShapes merge_shapes(NamedShapes shapes, const NamedTensors& inputs) {
  for (const auto& [name, tensor] : inputs) {
    const Shape& shape = shapes.emplace(name, tensor.shape()).first->second;
    if (shape != tensor.shape()) {
      fail_invalid("input '{}': --shape says {}, but it holds {}", name, format_shape(shape),
                   format_shape(tensor.shape()));
    }
  }
  return shapes;
}

}  // namespace tachy
