// Keeps track of where every value lies while a plan is written, one step after another.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/backend.hpp"
#include "runtime/homes.hpp"
#include "runtime/plan.hpp"

namespace tachy {

class PlanBuilder final : public StepBuilder {
 public:
  /// `plan` holds the graph, and gains the steps and buffers.
  PlanBuilder(Plan& plan, const Connections& connections, const Backend& backend, int threads);

  [[nodiscard]] int threads() const override { return threads_; }
  [[nodiscard]] Strides strides(ValueId value) override;
  using StepBuilder::read;
  using StepBuilder::write;
  Placement read(ValueId value, const Layout& layout, const Grid& grid) override;
  Placement write(ValueId value, const Layout& layout, const Grid& grid) override;
  Address pack(ValueId constant, std::string packing, std::int64_t bytes, Packer packer) override;
  Address table(std::string name, std::int64_t bytes,
                std::function<void(std::byte*)> fill) override;
  Scratch shared_scratch(std::int64_t bytes) override;
  Scratch thread_scratch(std::int64_t bytes) override;
  void count_macs(std::int64_t macs) override;
  void declare(const StepTypes& types) override { open_.types = types; }
  void warn(std::string warning) override { plan_->warnings.insert(std::move(warning)); }

  /// The space of the back end's own steps, and of every home.
  [[nodiscard]] Space main_space() const { return main_space_; }

  /// The calls above then give memory of this space.
  void open_step(Space space) { open_.space = space; }

  /// Closes the step that the calls above have described.
  void add_step(std::string tactic, std::vector<std::size_t> layers, Kernel kernel);

  /// Where a value that has been computed lies.
  const Placement& placement(ValueId value);

  /// The same in a layout, after a conversion if need be. Unlike `read`, it is no part of a step.
  Placement converted(ValueId value, const Layout& layout, const Grid& grid, Space space);

  /// Gives a value a place that no step of its own writes.
  void place(ValueId value, Placement placement) { placements_[value] = {std::move(placement)}; }

  Placement home_of(ValueId value, const AxisOrder& order) { return homes_.locate(value, order); }

  /// Brings a value to `target` as part of the open step; empty if it is there already.
  Kernel move_to(ValueId value, const Placement& target);

  /// The same in a conversion step of its own.
  void convert_to(ValueId value, const Placement& target);

  /// Brings the graph's outputs to the caller's buffers, and lays out the arena.
  void finish();

 private:
  Address add_buffer(Buffer buffer);
  [[nodiscard]] std::int64_t bytes_of(ValueId value, const Placement& placement) const;
  [[nodiscard]] Space space_of(const Placement& placement) const {
    return plan_->buffers[placement.address.buffer].space;
  }
  Placement allocate(ValueId value, const AxisOrder& order, const Grid& grid, Space space);
  Placement place_constant(ValueId constant, const AxisOrder& order, Space space);
  Kernel copy(Step& step, ValueId value, const Placement& target);

  /// The first of a value's places in a space.
  [[nodiscard]] std::optional<Placement> known_in(ValueId value, Space space) const;

  /// The same, after bringing it there if need be.
  Placement brought_to(ValueId value, Space space);

  /// A dense place in the host's arena, which alone a recording may transfer from.
  Placement staged(ValueId value);
  Placement transfer(ValueId value, const Placement& dense, Space space);
  void upload_inputs();

  Plan* plan_;
  const Backend* backend_;
  int threads_;
  Space main_space_;
  Homes homes_;
  std::vector<std::vector<Placement>> placements_;  ///< As computed, then its conversions.
  std::vector<Placement> output_placements_;
  std::map<std::string, Address> tables_;
  Step open_;
};

}  // namespace tachy
