#include "compiler/kernels/layout.h"

#include "generators/kernel_spec.h"
#include "graph/rewrite.h"

namespace quench {

int natural_innermost(const Map &map, const Shape &shape, const std::function<std::vector<Dim>(Tensor)> &strides_of) {
    std::vector<Formula> loads = parts_of(map.formula, Op::load);
    std::erase_if(loads, [](const Formula &load) { return load->tensor->is_constant; });
    const auto largest = std::ranges::max_element(
        loads, {}, [](const Formula &load) { return element_count(load->tensor->shape).typical(); });
    if (largest == loads.end()) return -1;
    const std::vector<Dim> strides = strides_of(Tensor((*largest)->tensor));
    const auto stride_of = [&](const Dim &index) {
        Dim regular = 0;
        int64_t looked_up = 0; // an index that comes from a table is taken to step by one
        for (size_t axis = 0; axis < strides.size(); axis++) {
            const Formula &position = (*largest)->operands[axis];
            if (const std::optional<Dim> dim = position.dim())
                regular = regular + *dim * strides[axis];
            else if (free_indices(position).contains(index.text()))
                looked_up += strides[axis].typical();
        }
        return typical_stride(regular, index) + looked_up;
    };
    int innermost = -1;
    int64_t shortest = max_elements;
    for (int axis = int(shape.size()); axis-- > 0;) {
        if (shape[axis].typical() < 4) continue;
        const int64_t stride = stride_of(map.indices[axis]);
        if (stride == 0) return shortest == 1 ? innermost : -1; // a reduction or a broadcast, which says no more
        if (stride < shortest) innermost = axis, shortest = stride;
    }
    // A few interleaved values, such as a box's corners, stay together.
    return innermost >= 0 && shortest > 1 && (shape.back() == 2 || shape.back() == 3) ? -1 : innermost;
}

Node *operand_needed_in_planes(const Map &map, const Shape &shape, const std::vector<Dim> &strides,
                               const std::function<std::vector<Dim>(Tensor)> &strides_of) {
    if (strides.size() < 3 || strides.back() != 1 || !map.indices.back().atom() || has_stage(map.formula))
        return nullptr;
    const Dim &along = map.indices.back();
    for (const Formula &load : parts_of(map.formula, Op::load)) {
        if (load->tensor->is_constant || load->operands.size() != strides.size()) continue;
        const std::optional<Dim> channel = load->operands[1].dim(), column = load->operands.back().dim();
        if (!column || !column->depends_on(along) || strides_of(Tensor(load->tensor)).back().typical() <= 4) continue;
        const auto is_looked_up = [](const Formula &index) { return !index.dim(); };
        const bool looks_rows_up = std::ranges::any_of(load->operands, is_looked_up) &&
                                   load->tensor->shape.back() == shape.back() &&
                                   element_count(load->tensor->shape).typical() <= element_count(shape).typical();
        if (looks_rows_up || (channel && channel->depends_on(along))) return load->tensor;
    }
    return nullptr;
}

} // namespace quench
