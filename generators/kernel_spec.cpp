#include "generators/kernel_spec.h"

#include "graph/error.h"
#include "graph/rewrite.h"

namespace quench {

std::string text_of(const KernelSpec &spec) {
    std::string text;
    const auto out = std::back_inserter(text);
    for (const Operand &operand : spec.operands)
        fmt::format_to(out, "operand {}[{}]\n", name_of(operand.type), operand.size.text());
    for (const Dim &symbol : spec.symbols) {
        fmt::format_to(out, "symbol {} in {}..{}:{}\n", symbol.text(), symbol.lower_bound(), symbol.upper_bound(),
                       symbol.typical());
    }
    for (const Type type : spec.parameters) fmt::format_to(out, "parameter {}\n", name_of(type));
    for (const Axis &axis : spec.axes)
        fmt::format_to(out, "axis {}\n", text_of({axis.index, axis.extent, axis.stride}));
    if (const auto &product = spec.product) {
        fmt::format_to(out, "product {} {} {} padded with {}", int(product->algorithm), name_of(product->factor_type),
                       text_of({product->lanes, product->group, product->depth, product->first_channel,
                                product->group_channels, product->row_pitch, product->weights_pitch, product->rows,
                                int(product->has_safe_pairs), product->unstored_channels}),
                       text_of(product->padding));
        if (const auto &lists = product->lists) {
            fmt::format_to(out, " lists {} {} {} {} {}\n", lists->vectors, lists->steps, lists->has_chains,
                           lists->has_singles, lists->are_ragged);
        }
        for (const PixelAxis &axis : product->pixels) {
            const Window &window = axis.window;
            fmt::format_to(out, "pixels {}\n",
                           text_of({axis.input_extent, axis.input_stride, window.taps, window.stride, window.dilation,
                                    window.pad, int(axis.is_padded), axis.weights_stride}));
        }
    }
    return text + (spec.is_finite ? "finite\n" : "") + text_of(spec.formula);
}

int64_t typical_stride(const Dim &address, const Dim &index) {
    if (const std::optional<Dim> stride = stride_along(address, index)) return std::abs(stride->typical());
    const auto at = [&](int64_t step) {
        return address.evaluate([&](const Atom &atom) {
            if (!atom.has_index) return atom.range.typical;
            return (atom.a.typical() - 1) / 2 + (atom.text == index.atom()->text ? step : 0);
        });
    };
    return std::max(std::abs(at(1) - at(0)), std::abs(at(0) - at(-1)));
}

int64_t widest_stride(const Formula &formula, const Dim &index) {
    if (!index.atom()) return 0;
    const auto varies = [&](const Formula &part) { return free_indices(part).contains(index.atom()->text); };
    int64_t widest = 0;
    visit(formula, [&](const Formula &part) {
        if (part->op != Op::load && (part->op != Op::pick || part->operands.size() == 1)) return;
        Formula address = part->operands.back();
        if (!varies(address)) return;
        if (address->op == Op::add && !varies(address->operands[0])) address = address->operands[1];
        const std::optional<Dim> dim = address.dim();
        widest = std::max(widest, dim ? typical_stride(*dim, index) : max_elements);
    });
    return widest;
}

bool is_gather(const Formula &load, const Dim &index) {
    return index.atom() && contains(load->operands[0], [&](const Formula &part) {
               return part->op == Op::load && free_indices(part).contains(index.text());
           });
}

bool is_transposing_stage(const KernelSpec &spec, const Formula &part) {
    return part->op == Op::row && part->dims.empty() && spec.axes.size() > 1 &&
           !contains(spec.formula, [](const Formula &any) { return is_reduction(any->op); }) &&
           widest_stride(part, spec.axes[0].index) > 4 && widest_stride(part, spec.axes[1].index) == 1;
}

} // namespace quench
