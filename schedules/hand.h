// The hand schedules, one for each algorithm. They only arrange loops and storage, as their knobs say.
#pragma once
#include "generators/algorithms.h"
#include "schedules/choice.h"
#include "schedules/target.h"

namespace quench {

/// What a schedule may go by.
struct ScheduleContext {
    const KernelSpec &spec;
    const Target &target;
    const Knobs &knobs;
    Bindings symbols;

    int knob(const std::string &name) const { return knobs.at(name); }
    bool is_set(const std::string &name) const { return quench::is_set(knobs, name); }
    /// Of an axis of the output.
    Halide::Expr extent(size_t axis) const;

    /// The number of channels that a product finishes and stores at once.
    int store_width() const;
    /// Cuts a product's channels into blocks of `vectors`, the last of which may repeat some, and those into stores.
    void split_channels(Halide::Stage stage, const Halide::Var &channel, const Halide::Var &in_block,
                        const Halide::Var &in_store) const;

    /// Calls `tile` with the tile size of each axis, from the first. If a free extent may be below its size, that
    /// becomes a specialization, and `tile` is called again for the general case, with a size of 1 for such axes.
    void tile_where_it_fits(Halide::Func output, const std::vector<int> &sizes,
                            const std::function<void(Halide::Stage, const std::vector<int> &)> &tile) const;
};

void hand_schedule(MapStages &stages, const ScheduleContext &context);
void hand_schedule(DirectStages &stages, const ScheduleContext &context);
void hand_schedule(DepthwiseStages &stages, const ScheduleContext &context);
void hand_schedule(WinogradStages &stages, const ScheduleContext &context);

/// Keeps a tile of sums in registers, with one dot-product instruction for each vector and step. The channel is the
/// first argument of `sums`, `pixels` are the tile's other axes, and each update first runs over a group.
void schedule_register_tile(Halide::Func sums, const std::vector<Halide::Var> &pixels, const ProductSpec &product,
                            bool has_short_block = false);

} // namespace quench
