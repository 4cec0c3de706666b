// Reshapes a kernel's loops so that its addresses are as simple, and its inner loop as long, as they can be.
//
// Formulas here are flat: a load has one operand, its address.
#pragma once
#include "generators/kernel_spec.h"

namespace quench {

/// Makes `inner` also cover `outer` if the output and every Dim in `formula` step evenly across both.
bool merge_axes(Axis &inner, const Axis &outer, Formula &formula);

/// For a map: orders the axes as the output lies, splits those that addresses divide, and merges what it can.
/// Does the like for the indices of reductions, and marks the loads that are best transposed in tiles.
void simplify_loops(std::vector<Axis> &axes, Formula &formula);

} // namespace quench
