#include "compiler/kernels/storage.h"

namespace quench {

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

bool same_strides(const std::vector<Dim> &a, const std::vector<Dim> &b, const Shape &shape) {
    for (size_t axis = 0; axis < shape.size(); axis++) {
        if (shape[axis].upper_bound() > 1 && a[axis] != b[axis]) return false;
    }
    return true;
}

bool same_place(const Storage &a, const Storage &b, const Shape &shape) {
    return a.location.space == b.location.space && a.location.index == b.location.index &&
           a.location.byte_offset == b.location.byte_offset && same_strides(a.strides, b.strides, shape);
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
