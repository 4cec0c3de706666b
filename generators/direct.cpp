// Convolutions and matrix products, as plain sums of products.
#include "generators/algorithms.h"
#include "generators/product.h"

namespace quench {

using Halide::Expr;

DirectStages direct_algorithm(const KernelSpec &spec, const ProductSpec &product, const KernelInputs &inputs) {
    ProductTerms terms(spec, product, inputs);
    Translator &translate = terms.translate;
    const std::vector<Halide::Var> &axes = translate.axes();
    const Halide::Var &channel = axes[0];
    DirectStages stages{.factors = Halide::Func("factors"), .sums = Halide::Func("sums")};

    const bool copies_rows = product.row_pitch != 0 && product.is_staged();
    std::vector<Expr> pixel(axes.begin() + 1, axes.end());
    if (copies_rows) {
        // Whole rows are copied into place, as a pixel would fill only a few lanes.
        const PixelAxis &across = product.pixels[0];
        stages.row = Halide::RDom(0, translate(across.input_extent * product.row_pitch));
        pixel[0] = Expr();
        stages.factors(with_rest<Expr>({channel}, axes, 2)) = terms.padding();
        stages.factors(with_rest<Expr>({stages.row + translate(across.window.pad * product.row_pitch)}, axes, 2)) =
            terms.factor(stages.row, pixel);
    } else {
        stages.factors(axes) = terms.factor(channel, pixel);
    }

    Halide::Region region = {{0, product.group},
                             {0, Halide::Internal::simplify(translate(floor_div(product.depth, product.group)))}};
    const auto has_taps = [&](size_t i) {
        return product.pixels[i].window.taps > 1 && (i > 0 || product.row_pitch == 0);
    };
    for (size_t i = 0; i < product.pixels.size(); i++) {
        if (has_taps(i)) region.emplace_back(0, int(product.pixels[i].window.taps));
    }
    const Halide::RDom r = stages.taps = Halide::RDom(region);

    std::vector<Expr> at = {translate(product.first_channel) + r[1] * product.group + r[0]};
    Expr vector = r[1], vectors = region[1].extent, batch_offset = 0;
    for (int i = 0, tap = 2; i < int(product.pixels.size()); i++) {
        const PixelAxis &axis = product.pixels[i];
        Expr position = axes[i + 1] * int(axis.window.stride);
        if (has_taps(i)) {
            position += r[tap] * int(axis.window.dilation);
            vector += r[tap++] * vectors;
            vectors *= int(axis.window.taps);
        }
        if (i == 0 && copies_rows)
            at[0] += position * int(product.row_pitch);
        else
            at.push_back(position);
        batch_offset += axes[i + 1] * translate(axis.weights_stride);
    }

    stages.sums(axes) = terms.bias(channel);
    stages.sums(axes) +=
        ProductTerms::multiply(stages.factors(at), terms.weight(channel, r[0], vector, vectors, batch_offset));
    if (product.extra_steps != 0) {
        const int count = int(product.extra_steps);
        const Halide::RDom e(0, product.group, 0, count);
        const Expr channels = translate(spec.axes[0].extent);
        const Expr step = terms.bias(channels + channel / product.lanes * count + e[1]);
        at[0] = Halide::unsafe_promise_clamped(step, 0, vectors - 1) * product.group + e[0];
        const Expr weight = terms.weight(channel, e[0], e[1], count, channels * translate(product.depth));
        stages.sums(axes) += ProductTerms::multiply(stages.factors(at), weight);
    }
    stages.output = translate.output(stages.sums(axes));
    return stages;
}

} // namespace quench
