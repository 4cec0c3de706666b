// Which axis of a map, and of its operands, should be contiguous.
#pragma once
#include "graph/graph.h"

namespace quench {

using StridesOf = std::function<std::vector<Dim>(Tensor)>;

/// The axis along which the largest operand of a map steps least, or -1 to stay row-major.
int natural_innermost(const Map &map, const Shape &shape, const StridesOf &strides_of);

/// The axis along which a map must run to read its largest operand in vectors, if these strides make another one
/// contiguous. It is then better computed along that axis, and transposed afterwards.
std::optional<int> axis_across(const Map &map, const Shape &shape, const std::vector<Dim> &strides,
                               const StridesOf &strides_of);

struct Relayout {
    Node *operand;
    int innermost;
};

/// An operand that a map with these strides could read only by gathers, and the layout of a copy that vectors can read.
std::optional<Relayout> gathered_operand(const Map &map, const Shape &shape, const std::vector<Dim> &strides,
                                         const StridesOf &strides_of);

} // namespace quench
