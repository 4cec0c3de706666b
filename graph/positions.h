// Positions are the Dims that have an index. Kernels compute them in 32 bits, which hold any place in a tensor, so
// other arithmetic on indices may stay a Dim only while it is sure to fit.
#pragma once
#include "graph/formula.h"

namespace quench {

bool has_index(const Dim &dim);
/// Whether the bounds lie within +-max_elements.
bool fits_int32(const Dim &dim);

/// Whether an index has been through so many divisions and clamps that it must go through no more. Each reshape that
/// does not cancel can double their number.
bool has_tangled_indices(const Formula &formula);

} // namespace quench
