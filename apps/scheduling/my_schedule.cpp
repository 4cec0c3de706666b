// A schedule for direct convolutions of fixed size. Every other kernel keeps its hand schedule.
#include "schedules/plugin.h"

bool quench_schedule(quench::Stages &stages, const quench::ScheduleContext &context) {
    auto *conv = std::get_if<quench::DirectStages>(&stages);
    if (!conv || conv->row.defined() || conv->output.dimensions() < 3 || !context.spec.symbols.empty()) return false;
    const quench::ProductSpec &product = context.spec.product.value();
    const Halide::Var channel = conv->output.args()[0], x = conv->output.args()[1], y = conv->output.args()[2];
    const Halide::Var in_block("in_block"), in_tile("in_tile");

    // A tile is some vectors of channels at a few adjacent pixels. The rules suggest sizes, and --knob overrides them.
    const int vectors = context.knob("vectors"), most_sums = context.target.vector_registers - vectors - 1;
    const int width = std::clamp(most_sums / vectors, 1, context.knob("width"));
    conv->output.tile(channel, x, in_block, in_tile, vectors * product.lanes, width)
        .vectorize(in_block, product.lanes)
        .unroll(in_block)
        .unroll(in_tile)
        .parallel(y);

    // Its sums stay in registers through all the taps.
    conv->sums.compute_at(conv->output, channel);
    quench::schedule_register_tile(conv->sums, {x}, product);

    // The input is padded once, so that no tap tests its position.
    if (product.is_staged())
        conv->factors.compute_root().vectorize(channel, context.target.vector_bytes, Halide::TailStrategy::GuardWithIf);
    return true;
}
