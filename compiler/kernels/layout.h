// Which axis of a tensor should be contiguous, where nothing else decides.
#pragma once
#include "graph/graph.h"

namespace quench {

/// The axis along which the largest operand of a map steps least, or -1 to stay row-major.
int natural_innermost(const Map &map, const Shape &shape, const std::function<std::vector<Dim>(Tensor)> &strides_of);

/// The channels-last tensor whose channels a map spreads along its rows, as DepthToSpace does, or null.
Node *interleaved_operand(const Map &map, const Shape &shape, const std::vector<Dim> &strides,
                          const std::function<std::vector<Dim>(Tensor)> &strides_of);

} // namespace quench
