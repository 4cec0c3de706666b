// Direct products: register tiles, within bands of pixels that stay in cache.
#include "schedules/hand.h"
#include "schedules/short_blocks.h"

#include <bit>

namespace quench {
namespace {

using Halide::TailStrategy;
using Halide::Var;

void schedule_factors(DirectStages &stages, const ScheduleContext &context, const ProductSpec &product) {
    const Var channel = stages.factors.args()[0];
    const int natural = context.target.vector_bytes / size_of(product.factor_type);
    if (stages.row.defined()) {
        stages.factors.vectorize(channel, natural, TailStrategy::RoundUp);
        stages.factors.update().vectorize(stages.row, natural, TailStrategy::GuardWithIf);
        return;
    }
    const int width = int(std::min<uint64_t>(natural, std::bit_ceil(uint64_t(product.depth.upper_bound()))));
    stages.factors.align_storage(channel, width).vectorize(channel, width, TailStrategy::RoundUp);
    if (product.depth.upper_bound() <= int64_t(4) * width && product.group_channels == 0 && product.depth.constant()) {
        stages.factors.unroll(channel);
    }
}

} // namespace

void hand_schedule(DirectStages &stages, const ScheduleContext &context) {
    const ProductSpec &product = context.spec.product.value();
    const std::vector<Var> axes = stages.output.args();
    const bool has_rows = axes.size() > 2;
    const Var &channel = axes[0], &x = axes[1], &banded = axes[has_rows ? 2 : 1];
    const Var in_block("in_block"), in_store("in_store"), tile_x("tile_x"), tile_y("tile_y"), band("band");
    const int block = context.knob("vectors") * product.lanes;

    // The last block of channels, or tile in a row, either repeats some of the one before or is shorter.
    const bool has_short_block = context.is_set("short_block"), has_short_tile = context.is_set("short_tile");
    const Var blocks = has_short_block ? Var("channel" + uneven_blocks) : channel;
    const Var tiles = has_short_tile ? Var("x" + uneven_blocks) : x;

    // A batch of matrices is shared among threads as it is; otherwise bands are, or blocks of channels within one.
    Var parallel = context.knob("split_channels") != 0 ? blocks : band;
    for (size_t axis = 3; axis < axes.size(); axis++) {
        if (context.spec.axes[axis].extent.lower_bound() >= 4) parallel = axes[axis];
    }

    const auto tile = [&](Halide::Stage stage, const std::vector<int> &sizes) {
        if (has_short_block) {
            stage.split(channel, channel, in_store, context.store_width(), TailStrategy::ShiftInwards)
                .split(channel, blocks, in_block, block / context.store_width(), TailStrategy::GuardWithIf);
        } else {
            stage.split(channel, blocks, in_block, block, TailStrategy::ShiftInwards)
                .split(in_block, in_block, in_store, context.store_width());
        }
        stage.split(x, tiles, tile_x, sizes[1],
                    has_short_tile ? TailStrategy::GuardWithIf : TailStrategy::ShiftInwards);
        std::vector<Halide::VarOrRVar> order = {in_store, in_block, tile_x};
        if (has_rows) {
            stage.split(banded, banded, tile_y, sizes[2], TailStrategy::ShiftInwards).unroll(tile_y);
            order.emplace_back(tile_y);
        }
        stage.split(banded, band, banded, context.knob("band"), TailStrategy::GuardWithIf);

        order.emplace_back(tiles);
        if (has_rows) order.emplace_back(banded);
        order.emplace_back(blocks);
        order.emplace_back(band);
        stage.reorder(order)
            .vectorize(in_store)
            .unroll(in_block)
            .unroll(tile_x)
            .parallel(parallel)
            .never_partition_all();
    };
    context.tile_where_it_fits(stages.output, {1, context.knob("width"), context.knob("height")}, tile);

    stages.sums.compute_at(stages.output, tiles);
    if (has_short_tile) stages.sums.bound_storage(x, context.knob("width"));
    if (has_short_block) stages.sums.bound_storage(channel, block);
    schedule_register_tile(stages.sums, {axes.begin() + 1, axes.begin() + (has_rows ? 3 : 2)}, product,
                           has_short_block);
    if (context.knob("unroll") > 1) stages.sums.update().unroll(stages.taps[1], context.knob("unroll"));
    if (product.is_staged()) {
        stages.factors.compute_at(stages.output, band);
        schedule_factors(stages, context, product);
    }
}

} // namespace quench
