#include "support/scripted_backend.hpp"

#include "measure/latency.hpp"
#include "support/graph_builder.hpp"

namespace tachy::test {
namespace {

std::optional<Proposal> propose_scripted(const ScriptedTactic& tactic, const Site& site) {
  const std::size_t end = site.index + tactic.layers;
  if (end > site.graph.layers.size()) return std::nullopt;
  const ValueId input = site.layer().main().inputs.front();
  const ValueId output = site.graph.layers[end - 1].outputs().front();

  Proposal proposal{.cycles = tactic.cycles};
  proposal.lower = [=, milliseconds = tactic.milliseconds](StepBuilder& step) -> Kernel {
    step.read(input, Layout::row_major(2));
    step.write(output, Layout::row_major(2));
    return [milliseconds](const Frame&) {
      const Stopwatch stopwatch;
      while (stopwatch.elapsed_ms() < milliseconds) {
      }
    };
  };
  for (std::size_t other = site.index + 1; other < end; ++other) {
    proposal.also_covers.push_back(other);
  }
  return proposal;
}

class ScriptedBackend final : public Backend {
 public:
  explicit ScriptedBackend(const std::vector<ScriptedTactic>& script) {
    for (const ScriptedTactic& tactic : script) {
      tactics_.push_back({tactic.name + ".one",
                          [tactic](const Site& site) { return propose_scripted(tactic, site); }});
    }
  }

  [[nodiscard]] std::string_view name() const override { return "script"; }
  [[nodiscard]] std::string_view instruction_set() const override { return "one"; }
  [[nodiscard]] std::span<const Tactic> tactics() const override { return tactics_; }

  [[nodiscard]] std::size_t fusable_epilogue(const Graph&, const Layer&) const override {
    return 0;
  }

  [[nodiscard]] Kernel copy(const TensorType&, const Placement&, const Placement&) const override {
    return {};
  }

 private:
  std::vector<Tactic> tactics_;
};

}  // namespace

std::shared_ptr<const Backend> scripted_backend(const std::vector<ScriptedTactic>& script) {
  return std::make_shared<ScriptedBackend>(script);
}

CompiledModel softmax_chain(int layers) {
  GraphBuilder builder;
  ValueId value = builder.input("x", {-1, 4});
  for (int layer = 0; layer < layers; ++layer) value = builder.add("Softmax", {value});
  return {.graph = builder.finish({value})};
}

PinKey chain_key(int layer, std::int64_t rows) {
  return {"script", "one", "Softmax_" + std::to_string(layer), {{rows, 4}}};
}

}  // namespace tachy::test
