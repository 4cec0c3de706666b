// What the ranges of bytes, sums and constants say about a formula's clamps.
#pragma once
#include "graph/graph.h"

namespace quench {

struct Tightened {
    Formula formula;
    bool is_finite; ///< as in KernelSpec; otherwise the formula is unchanged
};

/// The same values, without the clamps that never bind. A float that is clamped only to become a byte is rounded
/// first, if it is small enough, and the integer is clamped. Instructions that narrow do that for free: at both ends if
/// the target `packs`, and otherwise at the top of an unsigned integer.
Tightened tighten_clamps(const Map &map, bool packs);

} // namespace quench
