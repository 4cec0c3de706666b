#include "compiler/kernels/layout.h"

#include "compiler/kernels/storage.h"
#include "generators/kernel_spec.h"
#include "graph/positions.h"
#include "graph/rewrite.h"

namespace quench {
namespace {

/// Those of tensors that are not constant.
std::vector<Formula> varying_loads(const Map &map) {
    std::vector<Formula> loads = parts_of(map.formula, Op::load);
    std::erase_if(loads, [](const Formula &load) { return load->tensor->is_constant; });
    return loads;
}

int64_t elements_behind(const Formula &load) { return element_count(load->tensor->shape).typical(); }

/// The contiguous one of a map's axes, or -1.
int inner_axis(const Map &map, const std::vector<Dim> &strides) {
    int axis = int(strides.size()) - 1;
    while (axis >= 0 && (strides[axis] != 1 || !map.indices[axis].atom())) axis--;
    return axis;
}

/// How far a load moves with a step of `index`. A position that comes from a table is taken to step by one.
int64_t step_of(const Formula &load, const std::vector<Dim> &strides, const Dim &index) {
    Dim regular = 0;
    int64_t looked_up = 0;
    for (size_t axis = 0; axis < strides.size(); axis++) {
        const Formula &position = load->operands[axis];
        if (const std::optional<Dim> dim = position.dim())
            regular = regular + *dim * strides[axis];
        else if (free_indices(position).contains(index.text()))
            looked_up += strides[axis].typical();
    }
    return typical_stride(regular, index) + looked_up;
}

/// Whether a map into planes spreads the channels of a channels-last load along rows, as DepthToSpace does, or
/// repeats its elements or looks its rows up, as Resize does.
bool needs_planes(const Formula &load, const Dim &along, const Shape &shape, const std::vector<Dim> &strides) {
    if (shape.size() < 3 || load->operands.size() != shape.size()) return false;
    const std::optional<Dim> channel = load->operands[1].dim(), column = load->operands.back().dim();
    if (!column || !column->depends_on(along) || strides.back().typical() <= 4) return false;
    const auto is_looked_up = [](const Formula &index) { return !index.dim(); };
    const bool looks_rows_up = std::ranges::any_of(load->operands, is_looked_up) &&
                               load->tensor->shape.back() == shape.back() &&
                               elements_behind(load) <= element_count(shape).typical();
    const bool repeats = !stride_along(*column, along) && 2 * elements_behind(load) <= element_count(shape).typical();
    return looks_rows_up || repeats || (channel && channel->depends_on(along));
}

/// If a load leaps with `along` but runs with another index of the map: the axis of its tensor that follows `along`.
std::optional<int> transposed_axis(const Formula &load, const Dim &along, const Map &map,
                                   const std::vector<Dim> &strides) {
    const auto runs_with = [&](const Dim &index) { return index.atom() && step_of(load, strides, index) == 1; };
    if (step_of(load, strides, along) <= 4 || std::ranges::none_of(map.indices, runs_with)) return {};
    for (int axis = 0; axis < std::ssize(strides); axis++) {
        if (step_of(load, dense_strides(load->tensor->shape, axis), along) == 1) return axis;
    }
    return {};
}

int64_t reads_of(const Map &map, const Formula &load) {
    return std::ranges::count(varying_loads(map), load->tensor, [](const Formula &each) { return each->tensor; });
}

/// Whether a map along the rows of planes would gather many samples for each result: GridSample looks them up, and a
/// quantized pool takes them in order, with a long stride or from short rows.
bool samples_planes(const Map &map, const Shape &shape, const Formula &load) {
    if (shape.size() < 3 || load->operands.size() != shape.size() || !map.indices.back().atom()) return false;
    const std::optional<Dim> column = load->operands.back().dim();
    if (!column) return reads_of(map, load) >= 4 && elements_behind(load) <= 2 * element_count(shape).typical();
    const int64_t stride = typical_stride(*column, map.indices.back());
    const auto is_window = [&](const Formula &sum) { return column->depends_on(sum->dims.back()); };
    return is_byte(load.type()) && std::ranges::any_of(parts_of(map.formula, Op::ordered_sum), is_window) &&
           (stride > 2 || (stride > 0 && shape.back().typical() < 16));
}

/// The axis that counts such planes, if they are many. Along it the samples are vectors, which repays a transposition
/// before and after.
std::optional<int> sampled_axis(const Map &map, const Shape &shape, const Formula &load,
                                const std::vector<Dim> &strides) {
    if (!samples_planes(map, shape, load)) return {};
    std::optional<int> best;
    for (int axis = 0; axis + 1 < std::ssize(shape); axis++) {
        if (shape[axis].typical() < 8 || load->operands[axis].dim() != map.indices[axis]) continue;
        if (strides[axis] == 1) return axis;
        if (!best || shape[axis].typical() > shape[*best].typical()) best = axis;
    }
    return best;
}

/// Whether a map that runs with `along` would gather its `largest` load, and a copy of that operand is no better
/// remedy.
bool is_better_transposed_after(const Map &map, const Shape &shape, const Formula &largest, const Dim &along,
                                const std::vector<Dim> &strides) {
    const int64_t results = element_count(shape).typical();
    // A small operand, such as the indices of a Gather, does not decide.
    if (step_of(largest, strides, along) == 1 || 4 * elements_behind(largest) < results) return false;
    if (has_stage(map.formula)) {
        const bool widens =
            size_of(largest.type()) < size_of(map.formula.type()) && elements_behind(largest) <= results;
        return !widens || !transposed_axis(largest, along, map, strides);
    }
    const auto is_looked_up = [&](const Formula &index) {
        return !index.dim() && free_indices(index).contains(along.text());
    };
    // Without stages a map transposes its tiles by itself, but once for each load.
    return std::ranges::any_of(largest->operands, is_looked_up) ||
           (reads_of(map, largest) > 2 && !needs_planes(largest, along, shape, strides));
}

} // namespace

int natural_innermost(const Map &map, const Shape &shape, const StridesOf &strides_of) {
    const std::vector<Formula> loads = varying_loads(map);
    const auto largest = std::ranges::max_element(loads, {}, elements_behind);
    if (largest == loads.end()) return -1;
    const std::vector<Dim> strides = strides_of(Tensor((*largest)->tensor));
    int innermost = -1;
    int64_t shortest = max_elements;
    for (int axis = int(shape.size()); axis-- > 0;) {
        if (shape[axis].typical() < 4) continue;
        const int64_t stride = step_of(*largest, strides, map.indices[axis]);
        if (stride == 0) return shortest == 1 ? innermost : -1; // a reduction or a broadcast, which says no more
        if (stride < shortest) innermost = axis, shortest = stride;
    }
    if (innermost < 0 || shortest == 1) return innermost;
    // A few interleaved values, such as a box's corners, stay together. Sums of whole rows have no order to keep.
    return has_stage(map.formula) || shape.back() == 2 || shape.back() == 3 ? -1 : innermost;
}

std::optional<int> axis_across(const Map &map, const Shape &shape, const std::vector<Dim> &strides,
                               const StridesOf &strides_of) {
    const std::vector<Formula> loads = varying_loads(map);
    const int inner = inner_axis(map, strides);
    if (loads.empty() || inner < 0) return {};
    const Formula largest = std::ranges::max(loads, {}, elements_behind);
    const std::vector<Dim> source = strides_of(Tensor(largest->tensor));
    if (const std::optional<int> axis = sampled_axis(map, shape, largest, source); axis && axis != inner) return axis;
    if (shape[inner].typical() <= 4 || !is_better_transposed_after(map, shape, largest, map.indices[inner], source))
        return {};
    for (int axis = 0; axis < std::ssize(shape); axis++) {
        if (shape[axis].typical() >= 8 && step_of(largest, source, map.indices[axis]) == 1) return axis;
    }
    return {};
}

std::optional<Relayout> gathered_operand(const Map &map, const Shape &shape, const std::vector<Dim> &strides,
                                         const StridesOf &strides_of) {
    const int inner = inner_axis(map, strides);
    if (inner < 0) return {};
    const bool transposes_tiles = !has_stage(map.formula);
    for (const Formula &load : varying_loads(map)) {
        const std::vector<Dim> source = strides_of(Tensor(load->tensor));
        if (sampled_axis(map, shape, load, source) == inner && source[inner] != 1) return Relayout{load->tensor, inner};
        if (transposes_tiles) {
            if (inner + 1 == std::ssize(shape) && needs_planes(load, map.indices[inner], shape, source))
                return Relayout{load->tensor, inner};
        } else if (shape[inner].typical() > 8) {
            if (const auto axis = transposed_axis(load, map.indices[inner], map, source))
                return Relayout{load->tensor, *axis};
        }
    }
    return {};
}

} // namespace quench
