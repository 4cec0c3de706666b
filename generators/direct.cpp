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

    const Expr steps = Halide::Internal::simplify(translate(product.steps()));
    const auto has_taps = [&](size_t i) {
        return product.pixels[i].window.taps > 1 && (i > 0 || product.row_pitch == 0);
    };
    // `count` times `length` steps, which begin at `first` among those of each tap.
    const auto add_steps = [&](int first, const Expr &count, int length) {
        Halide::Region region = {{0, product.group}, {0, count}};
        for (size_t i = 0; i < product.pixels.size(); i++) {
            if (has_taps(i)) region.emplace_back(0, int(product.pixels[i].window.taps));
        }
        const Halide::RDom r(region);
        if (first == 0) stages.taps = r;

        std::vector<Expr> at = {translate(product.first_channel) + r[0]};
        Expr vector = first + r[1] * length, vectors = steps, batch_offset = 0;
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
        const auto start = [&](int link) {
            if (!product.lists) return r[1] * product.group;
            const Expr list =
                translate(spec.axes[0].extent) + channel / product.lanes / product.lists->vectors * vectors;
            return unsafe_promise_clamped(terms.bias(list + vector + link), 0,
                                          translate(product.depth - product.group));
        };
        const auto terms_of = [&](int link) {
            std::vector<Expr> place = at;
            place[0] += start(link);
            return std::pair<Expr, Expr>(stages.factors(place),
                                         terms.weight(channel, r[0], vector + link, vectors, batch_offset));
        };
        const auto [factor, weight] = terms_of(0);
        if (length == 1) {
            stages.sums(axes) += ProductTerms::multiply(factor, weight);
        } else {
            const auto [next_factor, next_weight] = terms_of(1);
            stages.sums(axes) +=
                Halide::widening_add(widening_mul(factor, weight), widening_mul(next_factor, next_weight));
        }
    };
    stages.sums(axes) = terms.bias(channel);
    const int chains = product.lists ? int(product.lists->chains) : 0;
    if (chains > 0) add_steps(0, chains, 2);
    if (chains == 0 || product.lists->singles > 0)
        add_steps(2 * chains, Halide::Internal::simplify(steps - 2 * chains), 1);
    stages.output = translate.output(stages.sums(axes));
    return stages;
}

} // namespace quench
