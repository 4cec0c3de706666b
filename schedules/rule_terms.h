// What the hand rules reckon with.
#pragma once
#include "generators/kernel_spec.h"
#include "graph/rewrite.h"

namespace quench {

constexpr int64_t kib = 1024;

inline int64_t ceil_of(int64_t a, int64_t b) { return (a + b - 1) / b; }
inline int64_t typical(const Dim &extent) { return std::clamp<int64_t>(extent.typical(), 1, max_elements); }
inline int64_t extent_of(const KernelSpec &spec, size_t axis) {
    return axis < spec.axes.size() ? typical(spec.axes[axis].extent) : 1;
}
/// The largest tile that an axis can take. A free one has a fallback for extents below its tile.
inline int64_t limit_of(const KernelSpec &spec, size_t axis) {
    return axis < spec.axes.size() ? std::min<int64_t>(spec.axes[axis].extent.upper_bound(), 1 << 20) : 1;
}
/// A polynomial is one long chain of steps, so several vectors are best computed side by side.
inline bool has_polynomial(const Formula &formula) {
    return contains(formula, [](const Formula &part) { return is_transcendental(part->op); });
}

} // namespace quench
