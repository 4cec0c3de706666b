// What the hand schedules share.
#include "schedules/hand.h"

#include <numeric>

namespace quench {

Halide::Expr ScheduleContext::extent(size_t axis) const {
    return Halide::Internal::simplify(dim_expr(spec.axes[axis].extent, Halide::Int(32), symbols));
}

void ScheduleContext::tile_where_it_fits(
    Halide::Func output, const std::vector<int> &sizes,
    const std::function<void(Halide::Stage, const std::vector<int> &)> &tile) const {
    Halide::Expr fits;
    std::vector<int> safe = sizes;
    for (size_t axis = 0; axis < std::min(sizes.size(), spec.axes.size()); axis++) {
        if (sizes[axis] == 1 || provably_at_most(sizes[axis], spec.axes[axis].extent)) continue;
        const Halide::Expr enough = extent(axis) >= sizes[axis];
        fits = fits.defined() ? fits && enough : enough;
        safe[axis] = 1;
    }
    if (fits.defined()) tile(output.specialize(fits), sizes);
    tile(output, safe);
}

void schedule_register_tile(Halide::Func sums, const std::vector<Halide::Var> &pixels, const ProductSpec &product,
                            bool has_short_block) {
    const Halide::Var channel = sums.args()[0], lane("lane");
    // Every vector is whole. The guards only let Halide bound the reads of a short or shifted block, and vanish.
    const bool is_aligned = !has_short_block && product.weights_pitch == 0;
    const auto tail = is_aligned ? Halide::TailStrategy::Auto : Halide::TailStrategy::GuardWithIf;
    if (is_aligned) sums.align_bounds(channel, product.lanes);
    sums.store_in(Halide::MemoryType::Register);
    sums.vectorize(channel, product.lanes, tail).unroll(channel);
    for (const Halide::Var &pixel : pixels) sums.unroll(pixel);
    for (int i = 0; i < sums.num_update_definitions(); i++) {
        const std::vector<Halide::RVar> taps = sums.rvars(i);
        std::vector<Halide::VarOrRVar> order = {taps[0], lane, channel};
        order.insert(order.end(), pixels.begin(), pixels.end());
        order.insert(order.end(), taps.begin() + 1, taps.end());
        Halide::Stage update = sums.update(i);
        update.split(channel, channel, lane, product.lanes, tail).reorder(order).vectorize(lane).unroll(channel);
        if (product.group > 1) update.atomic().vectorize(taps[0]);
        for (const Halide::Var &pixel : pixels) update.unroll(pixel);
    }
}

int ScheduleContext::store_width() const { return std::gcd(knob("vectors"), knob("store_vectors")) * target.lanes(); }

void ScheduleContext::split_channels(Halide::Stage stage, const Halide::Var &channel, const Halide::Var &in_block,
                                     const Halide::Var &in_store) const {
    if (spec.product.value().weights_pitch != 0) {
        // Weights that are read in place may end within a vector, so the last block is shifted by elements.
        stage.split(channel, channel, in_block, knob("vectors") * target.lanes(), Halide::TailStrategy::ShiftInwards)
            .split(in_block, in_block, in_store, store_width());
        return;
    }
    // Shifted by whole vectors, the last block is seen to be aligned, so that its sums stay in registers.
    const Halide::Var lane("in_vector"), vector("vector");
    stage.split(channel, channel, lane, target.lanes(), Halide::TailStrategy::RoundUp)
        .split(channel, channel, in_block, knob("vectors"), Halide::TailStrategy::ShiftInwards)
        .split(in_block, in_block, vector, store_width() / target.lanes())
        .fuse(lane, vector, in_store);
}

} // namespace quench
