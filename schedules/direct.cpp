// Direct products: register tiles, within bands of pixels that stay in cache.
#include "schedules/hand.h"
#include "schedules/matrix_tiles.h"
#include "schedules/rules.h"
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

/// A matrix unit takes any number of pixels, so an axis that may be below its tile is cut evenly at run time.
Halide::Expr even_tile(const ScheduleContext &context, size_t axis, int most) {
    if (most == 1 || provably_at_most(most, context.spec.axes[axis].extent)) return most;
    const Halide::Expr extent = Halide::max(context.extent(axis), 1), tiles = (extent + most - 1) / most;
    return Halide::clamp((extent + tiles - 1) / tiles, 1, most);
}

} // namespace

void hand_schedule(DirectStages &stages, const ScheduleContext &context) {
    const ProductSpec &product = context.spec.product.value();
    const std::vector<Var> axes = stages.output.args();
    const bool has_rows = axes.size() > 2;
    const Var &channel = axes[0], &x = axes[1], &banded = axes[has_rows ? 2 : 1];
    const Var in_block("in_block"), in_store("in_store"), tile_x("tile_x"), tile_y("tile_y"), band("band");
    const int block = context.knob("vectors") * product.lanes;
    const bool uses_matrix = context.is_set("matrix");

    // The last block of channels, or tile in a row, either repeats some of the one before or is shorter.
    const bool has_short_block = context.is_set("short_block"), has_short_tile = context.is_set("short_tile");
    const Var blocks = has_short_block ? Var("channel" + uneven_blocks) : channel;
    const Var tiles = has_short_tile ? Var("x" + uneven_blocks) : x;

    // A batch of matrices is shared among threads as it is; otherwise bands are, or blocks of channels within one, or
    // those of all bands.
    const int split_channels =
        has_short_block ? std::min(context.knob("split_channels"), 1) : context.knob("split_channels");
    Var parallel = split_channels == 1 ? blocks : band;
    for (size_t axis = 3; axis < axes.size(); axis++) {
        if (context.spec.axes[axis].extent.lower_bound() >= 4) parallel = axes[axis];
    }

    const auto tile = [&](Halide::Stage stage, const Halide::Expr &width, const Halide::Expr &height) {
        if (has_short_block) {
            stage.split(channel, channel, in_store, context.store_width(), TailStrategy::ShiftInwards)
                .split(channel, blocks, in_block, block / context.store_width(), TailStrategy::GuardWithIf);
        } else {
            context.split_channels(stage, channel, in_block, in_store);
        }
        stage.split(x, tiles, tile_x, width, has_short_tile ? TailStrategy::GuardWithIf : TailStrategy::ShiftInwards);
        std::vector<Halide::VarOrRVar> order = {in_store, in_block, tile_x};
        if (has_rows) {
            stage.split(banded, banded, tile_y, height, TailStrategy::ShiftInwards);
            if (!uses_matrix) stage.unroll(tile_y);
            order.emplace_back(tile_y);
        }
        stage.split(banded, band, banded, context.knob("band"), TailStrategy::GuardWithIf);

        order.emplace_back(tiles);
        if (has_rows) order.emplace_back(banded);
        order.emplace_back(blocks);
        order.emplace_back(band);
        stage.reorder(order);
        if (split_channels == 2) stage.fuse(blocks, band, band);
        stage.vectorize(in_store).unroll(in_block).parallel(parallel).never_partition_all();
        if (!uses_matrix) stage.unroll(tile_x);
    };
    const int width = context.knob("width"), height = context.knob("height");
    const std::vector<Var> pixels(axes.begin() + 1, axes.begin() + (has_rows ? 3 : 2));
    if (uses_matrix) {
        tile(stages.output, even_tile(context, 1, width), even_tile(context, 2, height));
        for (size_t i = 0; i < pixels.size(); i++) stages.sums.bound_storage(pixels[i], i == 0 ? width : height);
        schedule_matrix_tiles(stages.sums, pixels, int(matrix_steps(product.depth.typical())));
    } else {
        context.tile_where_it_fits(
            stages.output, {1, width, height},
            [&](const Halide::Stage &stage, const auto &sizes) { tile(stage, sizes[1], sizes[2]); });
        if (has_short_tile) stages.sums.bound_storage(x, width);
        if (has_short_block) stages.sums.bound_storage(channel, block);
        schedule_register_tile(stages.sums, pixels, product, has_short_block);
        if (context.knob("unroll") > 1) stages.sums.update().unroll(stages.taps[1], context.knob("unroll"));
    }
    stages.sums.compute_at(stages.output, tiles);
    if (product.is_staged() || context.is_set("align_input")) {
        stages.factors.compute_at(stages.output, band);
        schedule_factors(stages, context, product);
    }
}

} // namespace quench
