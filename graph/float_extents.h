// Float arithmetic on extents, such as the floor(H * 0.5) of an exported resize, as integer arithmetic.
#pragma once
#include "graph/formula.h"

namespace quench {

/// A float formula of Dims and literals, rounded toward zero. Nothing where the float's roundings could change that
/// integer, given that the numerators involved stay below 2^22.
std::optional<Dim> truncated_extent(const Formula &value);

} // namespace quench
