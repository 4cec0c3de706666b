#include "compiler/memory/planner.h"
#include "tests/support/arrays.h"

#include <doctest/doctest.h>

namespace quench::testing {
namespace {

/// Like a network: each step makes a tensor, which the next one reads and sometimes a later one too, and may need
/// scratch.
std::vector<Block> random_network(Random &random, int steps) {
    std::vector<Block> blocks;
    const int64_t skip_percent = random.integer(0, 60), longest_skip = random.integer(2, 30);
    for (int step = 0; step < steps; step++) {
        const int64_t life = random.integer(1, 100) <= skip_percent ? random.integer(2, longest_skip) : 1;
        blocks.push_back({(64 << random.integer(0, 6)) * random.integer(1, 6), step, step + int(life)});
        if (random.integer(0, 3) == 0) blocks.push_back({64 * random.integer(1, 100), step, step});
    }
    return blocks;
}

bool any_overlap(const std::vector<Block> &blocks, const std::vector<int64_t> &offsets) {
    for (size_t a = 0; a < blocks.size(); a++) {
        for (size_t b = 0; b < a; b++) {
            const bool in_time = blocks[a].first <= blocks[b].last && blocks[b].first <= blocks[a].last;
            const bool in_space = offsets[a] < offsets[b] + blocks[b].size && offsets[b] < offsets[a] + blocks[a].size;
            if (in_time && in_space) return true;
        }
    }
    return false;
}

std::vector<int64_t> stack_up(const std::vector<Block> &blocks, const MemoryPlan &plan) {
    std::vector<int64_t> offsets(blocks.size());
    for (const int i : plan.upward) {
        for (const int lower : plan.below[i]) offsets[i] = std::max(offsets[i], offsets[lower] + blocks[lower].size);
    }
    return offsets;
}

TEST_CASE("memory plans are tight, and free of overlap for any sizes") {
    for (uint64_t seed = 0; seed < 150; seed++) {
        CAPTURE(seed);
        Random random(seed);
        std::vector<Block> blocks = random_network(random, int(random.integer(1, 120)));
        const MemoryPlan plan = plan_memory(blocks);
        CHECK_FALSE(any_overlap(blocks, plan.offsets));
        CHECK(plan.size >= largest_live_set(blocks));
        CHECK(double(plan.size) <= 1.2 * double(largest_live_set(blocks)));
        CHECK(stack_up(blocks, plan) == plan.offsets);

        for (Block &block : blocks) block.size = random.integer(1, 10000);
        CHECK_FALSE(any_overlap(blocks, stack_up(blocks, plan)));
    }
}

TEST_CASE("a chain of layers takes turns in two places") {
    const MemoryPlan plan = plan_memory({{128, 0, 1}, {128, 1, 2}, {128, 2, 3}, {128, 3, 4}});
    CHECK(plan.offsets == std::vector<int64_t>{0, 128, 0, 128});
    CHECK(plan_memory({}).size == 0);
}

TEST_CASE("10,000 steps are planned tightly, with a relation that grows in step") {
    Random random(1);
    std::vector<Block> all_alive;
    all_alive.reserve(10000);
    for (int step = 0; step < 10000; step++) all_alive.push_back({64 * random.integer(1, 9), step, 10000});
    for (const std::vector<Block> &blocks : {random_network(random, 10000), all_alive}) {
        const MemoryPlan plan = plan_memory(blocks);
        CHECK(double(plan.size) <= 1.2 * double(largest_live_set(blocks)));
        size_t pairs = 0;
        for (const std::vector<int> &below : plan.below) pairs += below.size();
        CHECK(pairs <= 3 * blocks.size());
    }
}

} // namespace
} // namespace quench::testing
