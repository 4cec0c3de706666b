// Depthwise convolution over two axes, of which the first may be a single column.
//
// A dot-product instruction sums adjacent values, so adjacent rows of each channel are interleaved. Four rows hold the
// three taps of two output rows, with weights (a, b, c, 0) and (0, a, b, c), which halves the interleaving.
#include "generators/algorithms.h"
#include "generators/product.h"

namespace quench {

using Halide::Expr;
using Halide::Var;

DepthwiseStages depthwise_algorithm(const KernelSpec &spec, const ProductSpec &product, const KernelInputs &inputs) {
    ProductTerms terms(spec, product, inputs);
    const std::vector<Var> &axes = terms.translate.axes();
    const Var &channel = axes[0], &x = axes[1], &y = axes[2];
    const Var place("place"), first_row("first_row"), phase("phase"), rows("rows");
    const Window &across = product.pixels[0].window, &down = product.pixels[1].window;
    const int advance = product.rows * int(down.stride), unit = int(product.row_unit());
    const int taps = int(across.taps), steps = int(product.row_steps());

    DepthwiseStages stages{.factors = Halide::Func("factors"), .sums = Halide::Func("sums")};
    std::vector<Expr> group;
    group.reserve(product.group);
    for (int i = 0; i < product.group; i++) {
        // Rows that only meet zero weights repeat the last that matters, which saves loading them.
        const int row = steps == 1 ? std::min(i, advance - int(down.stride) + int(down.taps) - 1) : i;
        group.push_back(
            terms.factor(channel, with_rest<Expr>({x, first_row * unit + row * int(down.dilation)}, axes, 3)));
    }
    stages.factors(with_rest<Var>({place, channel, x, first_row}, axes, 3)) =
        group.size() == 1 ? group[0] : mux(place, group);

    const Halide::RDom r = stages.taps = Halide::RDom(0, product.group, 0, taps, 0, steps);
    const Expr factor =
        stages.factors(with_rest<Expr>({r[0], channel, x * int(across.stride) + r[1] * int(across.dilation),
                                        rows * (advance / unit) + r[2] * int(product.group_height() / unit)},
                                       axes, 3));
    const Expr weight = terms.weight(channel, r[0], (phase * steps + r[2]) * taps + r[1], product.rows * steps * taps);
    const std::vector<Var> at = with_rest<Var>({channel, x, phase, rows}, axes, 3);
    stages.sums(at) = terms.bias(channel);
    stages.sums(at) += ProductTerms::multiply(factor, weight);
    stages.output =
        terms.translate.output(stages.sums(with_rest<Expr>({channel, x, y % product.rows, y / product.rows}, axes, 3)));
    return stages;
}

} // namespace quench
