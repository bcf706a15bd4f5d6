// Top-1 and top-5.
#include <algorithm>
#include <map>

#include "base/error.hpp"
#include "evaluate/scorers/task_scorer.hpp"
#include "pictures/drawing/drawing.hpp"
#include "tasks/class_names.hpp"

namespace tachy {
namespace {

class ClassScorer final : public TaskScorer {
 public:
  explicit ClassScorer(const ScoringContext& context)
      : limits_(context.options.limits),
        classes_(classes_of_labels(context.listing, context.classes.names, context.classes.count,
                                   context.notes)) {}

  void add(const ScoredSample& scored) override {
    const std::int64_t truth = classes_.at(scored.sample.item->label);
    if (!limits_.wants(truth)) return;
    const std::vector<Prediction> best = scored.predict({.top = 5}).predictions;
    const auto found = std::ranges::find(best, truth, &Prediction::class_id);
    for (Counts* counts : {&all_, &by_class_[truth]}) {
      ++counts->pictures;
      counts->top_1 += found == best.begin() ? 1 : 0;
      counts->top_5 += found != best.end() ? 1 : 0;
    }
    ++confusion_[{truth, best.front().class_id}];
    // The worst mistakes are those that the model is surest of.
    if (found == best.begin() || !scored.sample.picture || !worst_.would_keep(best.front().score))
      return;
    worst_.add(
        {best.front().score,
         scored.sample.item->path,
         fmt::format("{}, taken for {}", name_of_class(scored.names, truth), best.front().name),
         {},
         thumbnail_of(draw(*scored.sample.picture, best, {}))});
  }

  Accuracy finish() override {
    if (all_.pictures == 0) fail_invalid("no picture is of one of these classes");
    Accuracy accuracy{ModelTask::classify, all_.pictures, all_.metrics(), "pictures", {},
                      confusion_,          worst_.all()};
    for (const auto& [id, counts] : by_class_)
      accuracy.classes.push_back({id, counts.pictures, counts.metrics()});
    return accuracy;
  }

 private:
  struct Counts {
    [[nodiscard]] std::vector<Metric> metrics() const {
      std::vector<Metric> result = metrics_of(ModelTask::classify);
      result[0].value = percent_of(top_1, pictures);
      result[1].value = percent_of(top_5, pictures);
      return result;
    }

    std::int64_t pictures = 0;
    std::int64_t top_1 = 0;
    std::int64_t top_5 = 0;
  };

  const PredictionLimits& limits_;
  std::map<std::string, std::int64_t> classes_;  ///< By label.
  Counts all_;
  std::map<std::int64_t, Counts> by_class_;
  Confusion confusion_;
  WorstPictures worst_;
};

}  // namespace

std::unique_ptr<TaskScorer> make_class_scorer(const ScoringContext& context) {
  return std::make_unique<ClassScorer>(context);
}

}  // namespace tachy
