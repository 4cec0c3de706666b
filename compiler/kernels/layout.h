// Which axis of a tensor should be contiguous, where nothing else decides.
#pragma once
#include "graph/graph.h"

namespace quench {

/// The axis along which the largest operand of a map steps least, or -1 to stay row-major.
int natural_innermost(const Map &map, const Shape &shape, const std::function<std::vector<Dim>(Tensor)> &strides_of);

/// The channels-last tensor that a map into planes could read only by gathers, or null. The map spreads its channels
/// along rows, as DepthToSpace does, or looks whole rows up, as Resize does.
Node *operand_needed_in_planes(const Map &map, const Shape &shape, const std::vector<Dim> &strides,
                               const std::function<std::vector<Dim>(Tensor)> &strides_of);

} // namespace quench
