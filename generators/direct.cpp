// Convolutions and matrix products, as plain sums of products.
#include "generators/algorithms.h"
#include "generators/product.h"

namespace quench {

using Halide::Expr;

namespace {

/// 0 <= place < count, in the form that schedules/ragged_lists.h looks for.
Expr is_among_first(const Expr &place, const Expr &count) {
    return Halide::cast<uint32_t>(place) < Halide::cast<uint32_t>(count);
}

} // namespace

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
    const std::optional<StepLists> &lists = product.lists;
    const auto has_taps = [&](size_t i) {
        return product.pixels[i].window.taps > 1 && (i > 0 || product.row_pitch == 0);
    };
    // The steps of each tap, `length` at a time.
    const auto add_steps = [&](int length) {
        Halide::Region region = {{0, product.group}, {0, Halide::Internal::simplify(steps / length)}};
        for (size_t i = 0; i < product.pixels.size(); i++) {
            if (has_taps(i)) region.emplace_back(0, int(product.pixels[i].window.taps));
        }
        Halide::RDom r(region);
        if (!stages.taps.defined()) stages.taps = r;

        std::vector<Expr> at = {translate(product.first_channel) + r[0]};
        const Expr step = r[1] * length;
        Expr flat_tap = 0, batch_offset = 0;
        const int taps = int(product.taps());
        for (int i = 0, tap = 2, inner_taps = 1; i < int(product.pixels.size()); i++) {
            const PixelAxis &axis = product.pixels[i];
            Expr position = axes[i + 1] * int(axis.window.stride);
            if (has_taps(i)) {
                position += r[tap] * int(axis.window.dilation);
                flat_tap += r[tap++] * inner_taps;
                inner_taps *= int(axis.window.taps);
            }
            if (i == 0 && copies_rows)
                at[0] += position * int(product.row_pitch);
            else
                at.push_back(position);
            batch_offset += axes[i + 1] * translate(axis.weights_stride);
        }
        const auto recorded = [&](const Expr &place) {
            const Expr list = channel / product.lanes / lists->vectors * taps + flat_tap;
            return terms.bias(translate(spec.axes[0].extent) + list * int(lists->record_length()) + place);
        };
        if (lists && lists->are_ragged) {
            const Expr chains = recorded(steps), singles = recorded(steps + 1);
            r.where(length == 2 ? is_among_first(r[1], chains) : is_among_first(step - 2 * chains, singles));
        }
        const auto start = [&](int link) {
            if (!lists) return r[1] * product.group;
            return unsafe_promise_clamped(recorded(step + link), 0, translate(product.depth - product.group));
        };
        const auto terms_of = [&](int link) {
            std::vector<Expr> place = at;
            place[0] += start(link);
            return std::pair<Expr, Expr>(
                stages.factors(place),
                terms.weight(channel, r[0], flat_tap * steps + step + link, taps * steps, batch_offset));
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
    if (lists && lists->has_chains) add_steps(2);
    if (!lists || lists->has_singles) add_steps(1);
    stages.output = translate.output(stages.sums(axes));
    return stages;
}

} // namespace quench
