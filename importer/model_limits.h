// The limits on a model. docs/models.md states them.
#pragma once
#include "graph/dim.h"

namespace quench {

/// Of subgraphs and functions within each other.
constexpr int max_nesting = 24;
/// Counted with functions expanded and loops unrolled.
constexpr int64_t max_nodes = 1'000'000;

/// Refuses a shape of too high a rank, with a negative extent, or that is sure to have too many elements.
void check_shape_limits(const Shape &shape);

} // namespace quench
