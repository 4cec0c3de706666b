// Places blocks of memory so that those alive at the same time do not overlap. It sees only sizes and lifetimes.
#pragma once
#include <cstdint>
#include <vector>

namespace quench {

struct Block {
    int64_t size;    ///< positive
    int first, last; ///< the steps in which it is alive, inclusive
};

struct MemoryPlan {
    /// Sums of sizes, so they are as aligned as the sizes are.
    std::vector<int64_t> offsets;
    int64_t size = 0;
    /// For each block, those that lie directly below it at some step. Blocks of any other sizes do not overlap either
    /// if each starts where the highest of these ends.
    std::vector<std::vector<int>> below;
    /// The blocks, each after those below it.
    std::vector<int> upward;
};

/// Puts each block as low as it fits, so the same addresses, likely to be in cache, serve again and again.
MemoryPlan plan_memory(const std::vector<Block> &blocks);

/// The most bytes alive at once: no plan can be smaller.
int64_t largest_live_set(const std::vector<Block> &blocks);

} // namespace quench
