// The kernels that Resize and GridSample interpolate with, as functions of the distance to a sample.
#pragma once
#include "importer/operators/functions.h"

namespace quench {

inline Formula linear_weight(const Formula &distance) { return max(1 - abs_of(distance), 0); }

/// Keys' cubic convolution, whose slope at distance 1 is `a`.
inline Formula cubic_weight(const Formula &distance, float a) {
    const Formula d = abs_of(distance);
    const Formula near = ((a + 2) * d - (a + 3)) * d * d + 1, far = a * (d - 1) * (d - 2) * (d - 2);
    return select(d <= 1, near, select(d < 2, far, zero_like(d)));
}

} // namespace quench
