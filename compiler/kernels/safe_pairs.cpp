#include "compiler/kernels/safe_pairs.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

namespace quench {
namespace {

constexpr int group = 4, most_channels = 32, largest_sum = 128;

bool may_saturate(int first, int second) { return std::abs(first + second) > largest_sum; }

struct Step {
    int32_t start = 0;
    std::array<int8_t, size_t{most_channels} * group> weights{}; ///< [channel, place]
};

/// The weights of one input.
using Column = std::array<int8_t, most_channels>;

/// Steps without an unsafe pair, whose weights add up to `columns`.
std::vector<Step> cut_into_steps(std::vector<Column> columns) {
    const int depth = int(columns.size());
    const auto clash = [&](int input) {
        uint8_t any = 0;
        for (int c = 0; c < most_channels; c++) any |= may_saturate(columns[input][c], columns[input + 1][c]);
        return any != 0;
    };
    std::vector<Step> steps;
    for (int next = 0; next < depth; next++) {
        if (columns[next] == Column{}) continue;
        // The inputs before `next` have no weights left, so it is safe as the second of a pair.
        const bool goes_alone = next > 0 && next + 1 < depth && clash(next);
        Step &step = steps.emplace_back(Step{.start = std::min(next - int(goes_alone), depth - group)});
        for (int place = 0; place < group; place += 2) {
            Column &firsts = columns[step.start + place], &seconds = columns[step.start + place + 1];
            for (int c = 0; c < most_channels; c++) {
                const bool waits = may_saturate(firsts[c], seconds[c]);
                step.weights[c * group + place] = std::exchange(firsts[c], 0);
                if (!waits) step.weights[c * group + place + 1] = std::exchange(seconds[c], 0);
            }
        }
    }
    return steps;
}

/// For each pair, the sizes of the sums of its positive and of its negative weights.
using Load = std::array<uint8_t, sizeof(Step::weights)>;

Load load_of(const Step &step) {
    Load load;
    for (size_t i = 0; i < load.size(); i += 2) {
        load[i] = std::max<int>(step.weights[i], 0) + std::max<int>(step.weights[i + 1], 0);
        load[i + 1] = std::max<int>(-step.weights[i], 0) + std::max<int>(-step.weights[i + 1], 0);
    }
    return load;
}

bool fit_together(const Load &a, const Load &b) {
    uint8_t passes = 0;
    for (size_t i = 0; i < a.size(); i++) passes |= a[i] > uint8_t(largest_sum - b[i]);
    return passes == 0;
}

struct StepList {
    std::vector<Step> chained, singles; ///< each two of `chained` are a chain
};

StepList with_chains(const std::vector<Step> &steps) {
    // Near partners keep the reads of the input in order, and the search short.
    constexpr int64_t reach = 64;
    StepList list;
    std::vector<Load> loads; // of the singles
    for (const Step &step : steps) {
        const Load load = load_of(step);
        const auto partner = std::find_if(loads.end() - std::min(std::ssize(loads), reach), loads.end(),
                                          [&](const Load &other) { return fit_together(load, other); });
        if (partner == loads.end()) {
            list.singles.push_back(step);
            loads.push_back(load);
            continue;
        }
        const auto single = list.singles.begin() + (partner - loads.begin());
        list.chained.insert(list.chained.end(), {*single, step});
        list.singles.erase(single);
        loads.erase(partner);
    }
    return list;
}

/// The cheapest lengths that hold every list. A chain can hold a single step, and a chain that finds no room is cut.
StepLists common_lengths(const std::vector<StepList> &lists, int block_vectors) {
    StepLists best;
    for (int64_t chains = 0;; chains++) {
        StepLists lengths{block_vectors, chains, 0};
        for (const StepList &list : lists) {
            const int64_t held = chains + std::min(chains, std::ssize(list.chained) / 2);
            lengths.singles = std::max(lengths.singles, std::ssize(list.chained) + std::ssize(list.singles) - held);
        }
        if (chains == 0 || cost_of(lengths) < cost_of(best)) best = lengths;
        if (lengths.singles > 0) continue;
        // Weights that are all 0 still get a step.
        if (best.steps() == 0) best.singles = 1;
        return best;
    }
}

std::vector<Step> in_order(StepList list, const StepLists &lengths) {
    std::vector<Step> steps = std::move(list.chained);
    for (; std::ssize(steps) < 2 * lengths.chains && !list.singles.empty(); list.singles.pop_back())
        steps.insert(steps.end(), {list.singles.back(), Step{}});
    steps.insert(steps.end(), list.singles.begin(), list.singles.end());
    steps.resize(lengths.steps());
    return steps;
}

} // namespace

bool are_pairs_safe(const Array &packed) {
    const std::span<const int8_t> weights = packed.as<int8_t>();
    for (size_t i = 0; i < weights.size(); i += 2) {
        if (may_saturate(weights[i], weights[i + 1])) return false;
    }
    return true;
}

SafeSteps list_safe_steps(const Array &packed, int block_vectors, bool may_chain) {
    const int64_t vectors = packed.shape.front(), steps = packed.shape.end()[-3], lanes = packed.shape.end()[-2];
    const int64_t taps = packed.size() / (vectors * steps * lanes * group), channels = block_vectors * lanes;
    // Of the weights that a channel of a list's block has in one step.
    const auto offset = [&](int64_t list, int64_t channel, int64_t step, int64_t length) {
        const int64_t vector = list / taps * block_vectors + channel / lanes;
        return (((vector * taps + list % taps) * length + step) * lanes + channel % lanes) * group;
    };

    std::vector<StepList> lists(vectors / block_vectors * taps);
    for (int64_t list = 0; list < std::ssize(lists); list++) {
        std::vector<Column> columns(steps * group);
        for (int64_t c = 0; c < channels; c++) {
            const int8_t *first = packed.as<int8_t>().data() + offset(list, c, 0, steps);
            for (size_t i = 0; i < columns.size(); i++) columns[i][c] = first[i / group * lanes * group + i % group];
        }
        lists[list].singles = cut_into_steps(std::move(columns));
        if (may_chain) lists[list] = with_chains(lists[list].singles);
    }

    SafeSteps safe{.lists = common_lengths(lists, block_vectors)};
    const int64_t length = safe.lists.steps();
    safe.weights = Array::zeros(Type::s8, {vectors * taps * length * lanes * group});
    for (int64_t list = 0; list < std::ssize(lists); list++) {
        const std::vector<Step> ordered = in_order(std::move(lists[list]), safe.lists);
        for (const Step &step : ordered) safe.starts.push_back(step.start);
        for (int64_t c = 0; c < channels; c += lanes) {
            int8_t *first = safe.weights.as<int8_t>().data() + offset(list, c, 0, length);
            for (const Step &step : ordered) first = std::copy_n(&step.weights[c * group], lanes * group, first);
        }
    }
    return safe;
}

double cost_of(const StepLists &lists) {
    // A chain takes five instructions for six. A second loop has a cost of its own.
    return 1.7 * double(lists.chains) + double(lists.singles) + (lists.chains > 0 && lists.singles > 0 ? 0.5 : 0);
}

} // namespace quench
