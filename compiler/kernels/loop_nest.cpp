#include "compiler/kernels/loop_nest.h"

#include "graph/rewrite.h"

#include <numeric>

namespace quench {
namespace {

constexpr size_t most_axes = 12;

/// A factor of the axis's extent that takes the axis out of a division in `dim`.
std::optional<Dim> dividing_factor(const Dim &dim, const Axis &axis) {
    for (const Dim::Term &term : dim.terms()) {
        for (const auto &atom : term.factors) {
            if (atom->kind == Atom::Kind::index || !atom->has_index) continue;
            if (auto nested = dividing_factor(atom->a, axis)) return nested;
            const std::optional<int64_t> step = stride_along(atom->a, axis.index).value_or(0).constant();
            if (atom->kind != Atom::Kind::div || step.value_or(0) <= 0) continue;
            const std::optional<int64_t> fixed = atom->b.constant();
            Dim factor = fixed ? *fixed / std::gcd(*fixed, *step) : atom->b;
            if (factor != 1 && factor != axis.extent && mod(axis.extent, factor) == 0) return factor;
        }
    }
    return {};
}

bool split_an_axis(std::vector<Axis> &axes, Formula &formula) {
    for (const Formula &part : parts_of(formula, Op::dim)) {
        for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
            const std::optional<Dim> factor = dividing_factor(part->dims[0], *axis);
            if (!factor) continue;
            const Dim count = floor_div(axis->extent, *factor);
            const Axis inner{Dim::index(*factor), *factor, axis->stride},
                outer{Dim::index(count), count, axis->stride * *factor};
            formula = substitute(formula, {axis->index}, {outer.index * *factor + inner.index});
            *axis = outer;
            axes.insert(axis, inner);
            return true;
        }
    }
    return false;
}

void split_axes(std::vector<Axis> &axes, Formula &formula) {
    while (axes.size() < most_axes && split_an_axis(axes, formula)) {
    }
    std::erase_if(axes, [](const Axis &axis) { return !axis.index.atom(); });
}

void merge_neighbours(std::vector<Axis> &axes, Formula &formula) {
    for (size_t i = 0; i + 1 < axes.size();) {
        if (merge_axes(axes[i], axes[i + 1], formula))
            axes.erase(axes.begin() + int(i) + 1);
        else
            i++;
    }
}

Formula simplify_reduction(const Formula &part) {
    if (!is_reduction(part->op)) return part;
    Operation reduction = *part;
    Formula &element = reduction.operands[0];
    std::vector<Axis> axes;
    for (size_t i = part->dims.size(); i-- > 0;) axes.push_back({part->dims[i], part->dims[i].atom()->a, 0});
    split_axes(axes, element);
    if (part->op != Op::ordered_sum) {
        std::ranges::stable_sort(axes, {}, [&](const Axis &axis) { return widest_stride(element, axis.index); });
    }
    merge_neighbours(axes, element);
    reduction.dims.clear();
    for (size_t i = axes.size(); i-- > 0;) reduction.dims.push_back(axes[i].index);
    return Formula(std::move(reduction));
}

/// A row that lies across the vectors would be a transposed copy, so its elements are computed where they are used.
Formula unless_across(const Formula &part, const Axis &first) {
    if (part->op != Op::pick || part->operands.size() < 2) return part;
    const Formula &row = part->operands[0], &element = row->operands[0];
    const auto lies_across = [&](const Formula &load) {
        return widest_stride(load, row->dims[0]) > 4 && widest_stride(load, first.index) == 1;
    };
    if (first.extent.typical() < 8 || std::ranges::none_of(parts_of(element, Op::load), lies_across)) return part;
    const Formula computed = substitute(element, row->dims, {part->operands[1]});
    return computed ? computed : part;
}

/// If loads leap along the first axis but run along another, makes that the second axis and them inner stages, which
/// a schedule can compute in tiles and transpose.
void stage_transposes(std::vector<Axis> &axes, Formula &formula) {
    if (axes[0].extent.typical() <= 4 || has_stage(formula)) return;
    for (auto across = axes.begin() + 1; across != axes.end(); ++across) {
        const auto is_transposed = [&](const Formula &part) {
            return widest_stride(part, axes[0].index) > 4 && widest_stride(part, across->index) == 1;
        };
        std::vector<Formula> loads = parts_of(formula, Op::load);
        std::erase_if(loads, [&](const Formula &load) { return !load->operands[0].dim() || !is_transposed(load); });
        if (loads.empty() || across->extent.typical() < 4) continue;
        // Whichever side is narrower is cheaper to transpose.
        if (is_transposed(formula) && size_of(formula.type()) < size_of(loads[0].type())) {
            formula = computed_once(formula);
        } else {
            formula = rewrite(formula, [&](const Formula &part) {
                return part->op == Op::load && part->operands[0].dim() && is_transposed(part) ? computed_once(part)
                                                                                              : part;
            });
        }
        std::rotate(axes.begin() + 1, across, across + 1);
        return;
    }
}

} // namespace

bool merge_axes(Axis &inner, const Axis &outer, Formula &formula) {
    if (!inner.index.atom() || !outer.index.atom() || outer.stride != inner.stride * inner.extent) return false;
    for (const Formula &part : parts_of(formula, Op::dim)) {
        const auto near = stride_along(part->dims[0], inner.index), far = stride_along(part->dims[0], outer.index);
        if (!near || !far || *far != *near * inner.extent) return false;
    }
    inner.extent = inner.extent * outer.extent;
    const Dim both = Dim::index(inner.extent);
    formula = substitute(formula, {inner.index, outer.index}, {both, Dim(0)});
    inner.index = both;
    return true;
}

void simplify_loops(std::vector<Axis> &axes, Formula &formula) {
    std::erase_if(axes, [](const Axis &axis) { return !axis.index.atom(); });
    // A free extent that is typically 1 leaves two strides typically equal; the fixed one is the inner.
    std::ranges::stable_sort(
        axes, {}, [](const Axis &axis) { return std::pair(axis.stride.typical(), axis.stride.upper_bound()); });
    split_axes(axes, formula);
    merge_neighbours(axes, formula);
    std::erase_if(axes, [](const Axis &axis) { return !axis.index.atom(); });
    if (axes.empty()) axes.push_back({0, 1, 1});
    formula = rewrite(formula, [&](const Formula &part) { return unless_across(part, axes[0]); });
    formula = rewrite(formula, simplify_reduction);
    stage_transposes(axes, formula);
}

} // namespace quench
