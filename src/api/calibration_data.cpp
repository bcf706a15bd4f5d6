#include "api/calibration_data.hpp"

#include <memory>
#include <utility>

#include "api/ports.hpp"
#include "base/error.hpp"
#include "media/data_source.hpp"
#include "media/picture_options.hpp"

namespace tachy {
namespace {

using quantize::StreamedFeed;

quantize::FeedStream stream_of_feeds(const NextFeed& next, const Graph& graph) {
  std::vector<Port> ports;
  ports.reserve(graph.inputs.size());
  for (const GraphPort& port : graph.inputs) ports.push_back({port.name, port.type});
  return [next, ports, count = 0]() mutable -> std::optional<StreamedFeed> {
    const std::optional<NamedTensors> named = next();
    if (!named) return std::nullopt;
    StreamedFeed feed{.name = fmt::format("calibration feed {}", count++)};
    const auto order = [&] {
      feed.inputs = in_port_order(ports, *named, "input");
      for (std::size_t port = 0; port < ports.size(); ++port) {
        if (!feed.inputs[port]) fail_invalid("input '{}' is missing", ports[port].name);
      }
    };
    with_context([&] { return feed.name; }, order);
    return feed;
  };
}

}  // namespace

CalibrationData open_calibration_data(const QuantizationRequest& request,
                                      const CompiledModel& model, BuildRecord& record) {
  if (!request.data) return {stream_of_feeds(request.feeds, model.graph)};

  DataListing files = list_data({&*request.data, 1}, request.data_roots);
  if (request.most_files && *request.most_files < std::ssize(files.items)) {
    files.items.resize(static_cast<std::size_t>(*request.most_files));
  }
  const auto source = std::make_shared<DataSource>(std::move(files), model);
  const DataListing& listing = source->listing();
  record.notes.insert(record.notes.end(), listing.notes.begin(), listing.notes.end());
  record.data_files.push_back(*request.data);
  for (const DataItem& item : listing.items) record.data_files.emplace_back(item.path);
  if (source->holds_pictures() && !model.preprocessing) {
    record.notes.push_back(note_on_default(required_preprocessing(model)));
  }
  const auto next = [source]() -> std::optional<StreamedFeed> {
    std::optional<Batch> batch = source->next();
    if (!batch) return std::nullopt;
    return StreamedFeed{std::move(batch->inputs), batch->samples.front().item->path,
                        source->done()};
  };
  return {next, source->holds_pictures()};
}

}  // namespace tachy
