#include "compiler/memory/planner.h"

#include "graph/error.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

namespace quench {
namespace {

/// A union of address ranges.
class Ranges {
public:
    void add(int64_t begin, int64_t end) {
        auto range = begin_by_end_.lower_bound(begin);
        for (; range != begin_by_end_.end() && range->second <= end; range = begin_by_end_.erase(range)) {
            begin = std::min(begin, range->second);
            end = std::max(end, range->first);
        }
        begin_by_end_.emplace_hint(range, end, begin);
    }

    /// The start of the first gap of `size` bytes at or after `offset`.
    int64_t next_gap(int64_t offset, int64_t size) const {
        auto range = begin_by_end_.upper_bound(offset);
        for (; range != begin_by_end_.end() && range->second < offset + size; ++range) offset = range->first;
        return offset;
    }

private:
    std::map<int64_t, int64_t> begin_by_end_;
};

/// The addresses in use over time, as a segment tree over the steps: placing a block looks at few of the others.
class Occupancy {
public:
    explicit Occupancy(int steps) : steps_(steps), nodes_(2 * size_t(steps)) {}

    /// Takes the lowest addresses that are free for all of the block's life.
    int64_t place(const Block &block) {
        std::vector<Node *> whole, partial;
        collect(block, 0, 0, steps_, whole, partial);
        int64_t offset = 0;
        for (int64_t tried = -1; tried != offset;) {
            tried = offset;
            for (const Node *node : whole) offset = node->at_times.next_gap(offset, block.size);
            for (const Node *node : partial) offset = node->throughout.next_gap(offset, block.size);
        }
        for (Node *node : whole) {
            node->throughout.add(offset, offset + block.size);
            node->at_times.add(offset, offset + block.size);
        }
        for (Node *node : partial) node->at_times.add(offset, offset + block.size);
        return offset;
    }

private:
    struct Node {
        Ranges throughout, at_times;
    };

    /// Finds the largest nodes whose steps the block covers wholly, and their ancestors.
    void collect(const Block &block, int node, int begin, int end, std::vector<Node *> &whole,
                 std::vector<Node *> &partial) {
        if (block.last < begin || block.first >= end) return;
        if (block.first <= begin && end - 1 <= block.last) {
            whole.push_back(&nodes_[node]);
            return;
        }
        partial.push_back(&nodes_[node]);
        const int middle = std::midpoint(begin, end);
        collect(block, node + 1, begin, middle, whole, partial);
        collect(block, node + 2 * (middle - begin), middle, end, whole, partial);
    }

    int steps_;
    std::vector<Node> nodes_;
};

int step_count(const std::vector<Block> &blocks) {
    int steps = 0;
    for (const Block &block : blocks) steps = std::max(steps, block.last + 1);
    return steps;
}

template <typename Key, typename Order> std::vector<int> sorted_indices(const std::vector<Key> &keys, Order order) {
    std::vector<int> indices(keys.size());
    std::iota(indices.begin(), indices.end(), 0);
    std::ranges::stable_sort(indices, order, [&](int i) { return keys[i]; });
    return indices;
}

MemoryPlan place_by_priority(const std::vector<Block> &blocks, const std::vector<double> &priorities) {
    MemoryPlan plan{.offsets = std::vector<int64_t>(blocks.size())};
    Occupancy occupancy(step_count(blocks));
    for (const int i : sorted_indices(priorities, std::greater())) {
        plan.offsets[i] = occupancy.place(blocks[i]);
        plan.size = std::max(plan.size, plan.offsets[i] + blocks[i].size);
    }
    return plan;
}

/// Stacks the blocks from the bottom up on a skyline over the steps. That compares each with its neighbours below,
/// which also proves that none overlap.
void find_blocks_below(const std::vector<Block> &blocks, MemoryPlan &plan) {
    constexpr int ground = -1;
    plan.upward = sorted_indices(plan.offsets, std::less());
    plan.below.resize(blocks.size());
    std::map<int, int> top_from_step = {{0, ground}};
    const auto split_at = [&](int step) {
        return top_from_step.emplace(step, std::prev(top_from_step.upper_bound(step))->second).first;
    };
    for (const int i : plan.upward) {
        const auto begin = split_at(blocks[i].first), end = split_at(blocks[i].last + 1);
        for (auto stretch = begin; stretch != end; ++stretch) {
            const int top = stretch->second;
            if (top == ground) continue;
            invariant(plan.offsets[top] + blocks[top].size <= plan.offsets[i], "the memory plan overlaps two buffers");
            plan.below[i].push_back(top);
        }
        begin->second = i;
        top_from_step.erase(std::next(begin), end);
    }
}

} // namespace

int64_t largest_live_set(const std::vector<Block> &blocks) {
    std::vector<int64_t> changes(step_count(blocks) + 1);
    for (const Block &block : blocks) {
        changes[block.first] += block.size;
        changes[block.last + 1] -= block.size;
    }
    std::partial_sum(changes.begin(), changes.end(), changes.begin());
    return std::ranges::max(changes);
}

MemoryPlan plan_memory(const std::vector<Block> &blocks) {
    // Large blocks go first. Those that end up above the least possible size go earlier in the next round, by an uneven
    // amount so that rounds do not repeat.
    const int64_t least = largest_live_set(blocks), good_enough = least + least / 32;
    const int rounds = std::clamp(20000 / int(blocks.size() + 1), 12, 100);
    std::vector<double> priorities;
    priorities.reserve(blocks.size());
    for (const Block &block : blocks) priorities.push_back(double(block.size));

    std::minstd_rand random; // NOLINT(cert-msc32-c,cert-msc51-cpp): plans must be reproducible
    MemoryPlan best = place_by_priority(blocks, priorities), latest = best;
    for (int round = 1; round < rounds && best.size > good_enough; round++) {
        for (size_t i = 0; i < blocks.size(); i++) {
            if (latest.offsets[i] + blocks[i].size > good_enough) priorities[i] *= 1.25 + double(random() % 64) / 64;
        }
        latest = place_by_priority(blocks, priorities);
        if (latest.size < best.size) best = latest;
    }
    find_blocks_below(blocks, best);
    return best;
}

} // namespace quench
