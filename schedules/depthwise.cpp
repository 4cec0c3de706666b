// Depthwise products: for each block of channels, a band of rows is interleaved and then summed in register tiles.
#include "schedules/hand.h"

namespace quench {

void hand_schedule(DepthwiseStages &stages, const ScheduleContext &context) {
    using Halide::TailStrategy;
    using Halide::Var;
    const ProductSpec &product = context.spec.product.value();
    const std::vector<Var> axes = stages.output.args();
    const Var &channel = axes[0], &x = axes[1], &y = axes[2];
    const Var in_block("in_block"), in_store("in_store"), tile_x("tile_x"), tile_y("tile_y"), band("band");

    const auto tile = [&](Halide::Stage stage, const std::vector<int> &sizes) {
        context.split_channels(stage, channel, in_block, in_store);
        stage.split(x, x, tile_x, sizes[1], TailStrategy::ShiftInwards)
            .split(y, y, tile_y, product.rows, TailStrategy::GuardWithIf)
            .split(y, band, y, context.knob("band"), TailStrategy::GuardWithIf)
            .reorder(in_store, in_block, tile_x, tile_y, x, y, channel, band)
            .vectorize(in_store)
            .unroll(in_block)
            .unroll(tile_x)
            .unroll(tile_y)
            .parallel(context.knob("split_channels") != 0 ? channel : band)
            .never_partition_all();
    };
    context.tile_where_it_fits(stages.output, {1, context.knob("width")}, tile);

    const Var phase = stages.sums.args()[2];
    stages.sums.compute_at(stages.output, x).bound(phase, 0, product.rows).bound_extent(stages.sums.args()[3], 1);
    schedule_register_tile(stages.sums, {phase, x}, product);
    for (int loop = 1; loop <= context.knob("unrolled_loops"); loop++) stages.sums.update().unroll(stages.taps[loop]);

    const Var place = stages.factors.args()[0];
    stages.factors.compute_at(stages.output, channel).bound(place, 0, product.group).unroll(place).vectorize(channel);
}

} // namespace quench
