// What the passes that compute tensors in parts assume about the L2 cache.
#pragma once
#include "graph/graph.h"

namespace quench {

struct CacheBudget {
    explicit CacheBudget(int64_t cache_bytes) : too_large(cache_bytes * 3 / 8), part_bytes(too_large / 2) {}

    int64_t too_large;  ///< a larger tensor does not stay in cache beside its neighbours
    int64_t part_bytes; ///< what parts aim for
};

/// With free dimensions at their typical values.
inline int64_t bytes_of(const Node &node) { return element_count(node.shape).typical() * size_of(node.type); }

} // namespace quench
