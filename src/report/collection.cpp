#include "report/collection.hpp"

#include "report/json_document.hpp"
#include "report/table.hpp"
#include "report/text.hpp"

namespace tachy {
namespace {

/// The header comes from a file, and writing JSON recurses as deep as it is nested.
Json header_of(const tensorrt::EngineFile& engine) {
  if (engine.header.empty()) return nullptr;
  return Json::parse(engine.header,
                     [](int depth, Json::parse_event_t, const Json&) { return depth < 8; });
}

/// Never wrapped, so that they can be copied.
std::string indented_lines(std::string_view commands) {
  std::string text;
  for (const std::string_view line : split_lines(commands))
    text += fmt::format("  {}\n", printable(line));
  return text;
}

}  // namespace

std::string format_engine_file(const tensorrt::EngineFile& engine, std::size_t width) {
  std::string text = wrap("",
                          fmt::format("{} is a TensorRT engine. Its plan is opaque: only the "
                                      "TensorRT and the GPU that it was built for can read it.",
                                      engine.path.string()),
                          width);
  const Json header = header_of(engine);
  if (!header.is_null()) {
    Table table({{.title = "Ultralytics header"}, {.title = "value", .narrowest = 20}});
    for (const auto& entry : header.items()) {
      const Json& value = entry.value();
      table.add_row(
          {entry.key(), value.is_string() ? value.get<std::string>() : json_text(value, -1)});
    }
    text += '\n' + table.format(width);
  }
  text += '\n' + wrap("",
                      header.is_null() ? "There, this writes its reports:"
                                       : "There, this takes the header off, which trtexec cannot "
                                         "read, and writes the reports:",
                      width);
  text += indented_lines(commands_for(engine)) + "Then:\n" +
          indented_lines("tachy explain layers.json profile.json times.json --model MODEL.onnx");
  return text + '\n' +
         wrap("",
              "Layers have only names unless the engine was built with detailed verbosity, which "
              "Ultralytics sets for INT8 alone. --model gives their MACs either way.",
              width);
}

std::string format_json(const tensorrt::EngineFile& engine) {
  return document_text({{"tool", "TensorRT"},
                        {"opaque", true},
                        {"header", header_of(engine)},
                        {"command", commands_for(engine)}});
}

std::string format_commands(Commands commands, std::size_t width) {
  std::string text;
  for (const auto& [purpose, command] : commands) {
    text += wrap("", purpose + (command.empty() ? '.' : ':'), width) + indented_lines(command);
  }
  return text;
}

std::string format_json(Commands commands) {
  Json document{{"commands", Json::array()}};
  for (const auto& [purpose, command] : commands) {
    document["commands"].push_back(
        {{"purpose", purpose}, {"command", command.empty() ? Json() : Json(command)}});
  }
  return document_text(document);
}

}  // namespace tachy
