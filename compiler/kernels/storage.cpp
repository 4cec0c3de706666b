#include "compiler/kernels/storage.h"

#include "graph/positions.h"

#include <algorithm>

namespace quench {
namespace {

bool same_strides(const std::vector<Dim> &a, const std::vector<Dim> &b, const Shape &shape) {
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (shape[axis].upper_bound() > 1 && a[axis] != b[axis]) return false;
    }
    return true;
}

} // namespace

bool Storage::is_dense(const Shape &shape) const { return same_strides(strides, dense_strides(shape), shape); }

Storage Storage::shifted(const Dim &elements, Type type) const {
    return {{location.space, location.index, location.byte_offset + elements * size_of(type)}, strides};
}

Dim Storage::readable(const Shape &shape, Type type) const {
    Shape last = shape;
    for (Dim &extent : last) extent = extent - 1;
    return address(last) + 1 + (is_roomy() ? overread_bytes / size_of(type) : 0);
}

Dim Storage::address(const std::vector<Dim> &indices) const {
    Dim sum = 0;
    for (size_t axis = 0; axis < strides.size(); axis++) sum = sum + indices[axis] * strides[axis];
    return sum;
}

bool same_place(const Storage &a, const Storage &b, const Shape &shape) {
    return a.location.space == b.location.space && a.location.index == b.location.index &&
           a.location.byte_offset == b.location.byte_offset && same_strides(a.strides, b.strides, shape);
}

Node *moved_by(const Node &node) {
    const Map *map = std::get_if<Map>(&node.definition);
    const auto is_regular = [](const Formula &index) { return index.dim().has_value(); };
    return map && !map->product && std::ranges::all_of(map->formula->operands, is_regular) ? map->formula->tensor
                                                                                           : nullptr;
}

std::optional<Storage> view_of(const Map &move, const Storage &source) {
    std::vector<Dim> at;
    for (const Formula &index : move.formula->operands) at.push_back(index.dim().value());
    Dim offset = source.address(at);
    Storage view{source.location};
    for (const Dim &index : move.indices) {
        const std::optional<Dim> stride = stride_along(offset, index);
        if (!stride || !provably_at_most(0, *stride) || has_index(*stride)) return {};
        view.strides.push_back(*stride);
        offset = offset - *stride * index;
    }
    return view.shifted(offset, move.formula.type());
}

std::vector<Dim> dense_strides(const Shape &shape, int innermost) {
    std::vector<Dim> strides(shape.size(), 1);
    Dim stride = innermost < 0 ? 1 : shape[innermost];
    for (int axis = int(shape.size()); axis-- > 0;) {
        if (axis == innermost) continue;
        strides[axis] = stride;
        stride = stride * shape[axis];
    }
    return strides;
}

} // namespace quench
