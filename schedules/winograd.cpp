// Winograd: a patch of tiles is transformed, then each block of channels is multiplied and transformed back.
#include "generators/winograd.h"

#include "schedules/hand.h"
#include "schedules/rules.h"

#include <bit>

namespace quench {

void hand_schedule(WinogradStages &stages, const ScheduleContext &context) {
    using Halide::TailStrategy;
    using Halide::Var;
    const ProductSpec &product = context.spec.product.value();
    const std::vector<Var> axes = stages.output.args(), tiled = stages.factors.args();
    const Var &c = axes[0], &x = axes[1], &y = axes[2], &tx = tiled[1], &ty = tiled[2], &i = tiled[3], &j = tiled[4];
    const Var in_block("in_block"), lane("lane"), xi("xi"), yi("yi"), strip("strip"), band("band"), run("run");
    const int lanes = product.lanes, width = context.knob("width"), height = context.knob("height");
    const WinogradAxis across(product.pixels[0].window.taps), down(product.pixels[1].window.taps);
    const bool splits_channels = context.knob("split_channels") != 0;

    context.split_channels(stages.output, c, in_block, lane);
    stages.output.tile(x, y, xi, yi, across.tile, down.tile, TailStrategy::GuardWithIf)
        .split(y, band, y, context.knob("band") * height, TailStrategy::GuardWithIf)
        .split(x, strip, x, context.knob("strip") * width, TailStrategy::GuardWithIf)
        .reorder(lane, in_block, xi, yi, x, y, c, strip, band)
        .vectorize(lane)
        .unroll(in_block)
        .unroll(xi);
    // Groups share no inputs, so each run of them goes through the whole image, while its weights are in cache.
    const bool has_groups = product.group_channels != 0;
    if (has_groups) {
        const int blocks = context.knob("groups") * int(product.group_channels) / (context.knob("vectors") * lanes);
        stages.output.split(c, run, c, blocks, TailStrategy::GuardWithIf).reorder(strip, band, run);
    }
    const Var &pixels = has_few_rows(context.spec) ? strip : band;
    stages.output.parallel(!splits_channels ? pixels : has_groups ? run : c).never_partition_all();
    stages.down.compute_at(stages.output, x)
        .bound(y, 0, down.tile)
        .bound(i, 0, across.points)
        .bound_extent(tx, 1)
        .bound_extent(ty, 1)
        .align_bounds(c, lanes)
        .store_in(Halide::MemoryType::Stack)
        .split(c, c, lane, lanes)
        .reorder(lane, y, c, i)
        .vectorize(lane)
        .unroll(y)
        .unroll(c);

    stages.products.compute_at(stages.output, c)
        .bound(i, 0, across.points)
        .bound(j, 0, down.points)
        .align_bounds(c, lanes)
        .tile(tx, ty, xi, yi, width, height, TailStrategy::RoundUp)
        .reorder(c, xi, yi, tx, ty, i, j)
        .vectorize(c, lanes)
        .unroll(c)
        .unroll(xi)
        .unroll(yi)
        .never_partition_all();
    stages.sums.compute_at(stages.products, tx);
    schedule_register_tile(stages.sums, {tx, ty}, product);

    const int words =
        has_groups ? 2 * lanes
                   : int(std::min<uint64_t>(uint64_t(2) * lanes, std::bit_ceil(uint64_t(product.depth.upper_bound()))));
    stages.factors.compute_at(stages.output, strip)
        .bound(i, 0, across.points)
        .bound(j, 0, down.points)
        .align_storage(c, words)
        .split(c, c, lane, words, TailStrategy::RoundUp)
        .reorder(lane, j, i, c, tx, ty)
        .vectorize(lane)
        .unroll(j)
        .unroll(i)
        .never_partition_all();
    if (splits_channels && !has_groups) stages.factors.parallel(ty);
    stages.across.compute_at(stages.factors, c).store_in(Halide::MemoryType::Stack).vectorize(c).unroll(i).unroll(y);
}

} // namespace quench
