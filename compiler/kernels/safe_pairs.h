// The proof that lets x86 without VNNI multiply bytes, and a way to make more weights pass it.
//
// pmaddubsw adds two products of uint8 x int8 in 16 bits, with saturation. That is exact if the two weights, where
// they have one sign, sum to at most 128 in size. A pair that does not is split: its second weight moves to an extra
// step over the same inputs. Each vector of channels has its own list of those.
#pragma once
#include "graph/array.h"

#include <optional>

namespace quench {

struct SafePairs {
    Array weights;           ///< flat: as they were but for the moved weights, and then the extra steps of each vector
    int64_t extra_steps = 0; ///< for each vector; unused ones have zero weights
    std::vector<int32_t> steps; ///< [vector, extra step]: the step whose inputs it reads
};

/// `packed` is int8 [vectors, steps..., lanes, 4]. Empty if some vector would need more than `most_extra_steps`.
std::optional<SafePairs> make_pairs_safe(const Array &packed, int64_t most_extra_steps);

} // namespace quench
