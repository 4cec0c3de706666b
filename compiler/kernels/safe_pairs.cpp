#include "compiler/kernels/safe_pairs.h"

#include <algorithm>
#include <cstdlib>

namespace quench {
namespace {

bool may_saturate(const int8_t *pair) { return std::abs(pair[0] + pair[1]) > 128; }

} // namespace

std::optional<SafePairs> make_pairs_safe(const Array &packed, int64_t most_extra_steps) {
    const int64_t vectors = packed.shape.front(), step_size = packed.shape.end()[-2] * packed.shape.back();
    const int64_t steps = packed.size() / (vectors * step_size);
    std::vector<std::vector<int32_t>> unsafe(vectors);
    SafePairs safe;
    for (int64_t vector = 0; vector < vectors; vector++) {
        for (int32_t step = 0; step < steps; step++) {
            const int8_t *weights = packed.as<int8_t>().data() + (vector * steps + step) * step_size;
            bool saturates = false;
            for (int64_t i = 0; i < step_size; i += 2) saturates |= may_saturate(weights + i);
            if (saturates) unsafe[vector].push_back(step);
        }
        safe.extra_steps = std::max(safe.extra_steps, int64_t(unsafe[vector].size()));
        if (safe.extra_steps > most_extra_steps) return {};
    }

    safe.weights = Array::zeros(Type::s8, {packed.size() + vectors * safe.extra_steps * step_size});
    std::ranges::copy(packed.bytes, safe.weights.bytes.begin());
    safe.steps.resize(vectors * safe.extra_steps);
    int8_t *const all = safe.weights.as<int8_t>().data();
    for (int64_t vector = 0; vector < vectors; vector++) {
        int64_t slot = vector * safe.extra_steps;
        for (const int32_t step : unsafe[vector]) {
            int8_t *from = all + (vector * steps + step) * step_size, *to = all + packed.size() + slot * step_size;
            for (int64_t i = 0; i < step_size; i += 2) {
                if (may_saturate(from + i)) std::swap(from[i + 1], to[i + 1]);
            }
            safe.steps[slot++] = step;
        }
    }
    return safe;
}

} // namespace quench
