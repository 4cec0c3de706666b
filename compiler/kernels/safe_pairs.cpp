#include "compiler/kernels/safe_pairs.h"

#include "schedules/rule_terms.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <utility>

namespace quench {
namespace {

constexpr int group = 4, most_channels = most_channels_of_list, largest_sum = 128;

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

    int64_t chains() const { return std::ssize(chained) / 2; }
    int64_t steps() const { return std::ssize(chained) + std::ssize(singles); }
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

StepLists bounds_of(const std::vector<StepList> &lists, int block_vectors) {
    // Each loop has room for two turns. With one, Halide would size the staged input by the start that it loads.
    StepLists bounds{.vectors = block_vectors, .first_single = max_elements};
    for (const StepList &list : lists) {
        if (list.chains() > 0) bounds.chains = std::max({bounds.chains, list.chains(), int64_t{2}});
        if (!list.singles.empty()) bounds.first_single = std::min(bounds.first_single, 2 * list.chains());
        bounds.steps = std::max({bounds.steps, list.steps(), 2 * bounds.chains});
    }
    if (bounds.chains == 0) bounds.first_single = 0; // also for weights that are all 0
    if (bounds.first_single == max_elements)
        bounds.first_single = bounds.steps;
    else
        bounds.steps = std::max(bounds.steps, bounds.first_single + 2);
    bounds.are_ragged = std::ranges::any_of(
        lists, [&](const StepList &list) { return list.steps() != bounds.steps || list.chains() != bounds.chains; });
    return bounds;
}

double cost_of(const std::vector<StepList> &lists, const StepLists &bounds) {
    // A chain takes five instructions for six. A second loop has a cost of its own, and so has one of varying length.
    double total = 0;
    for (const StepList &list : lists) total += 1.7 * double(list.chains()) + double(list.singles.size());
    const int loops = int(bounds.chains > 0) + int(bounds.first_single < bounds.steps);
    return total / double(lists.size()) + 0.5 * (loops - 1 + (bounds.are_ragged ? loops : 0));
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

    const auto channels_of = [&](int64_t list) { return std::min(channels, vectors * lanes - list / taps * channels); };

    std::vector<StepList> lists(ceil_of(vectors, block_vectors) * taps), chained;
    for (int64_t list = 0; list < std::ssize(lists); list++) {
        std::vector<Column> columns(steps * group);
        for (int64_t c = 0; c < channels_of(list); c++) {
            const int8_t *first = packed.as<int8_t>().data() + offset(list, c, 0, steps);
            for (size_t i = 0; i < columns.size(); i++) columns[i][c] = first[i / group * lanes * group + i % group];
        }
        lists[list].singles = cut_into_steps(std::move(columns));
        if (may_chain) chained.push_back(with_chains(lists[list].singles));
    }
    const auto cost = [&](const auto &each) { return cost_of(each, bounds_of(each, block_vectors)); };
    if (may_chain && cost(chained) < cost(lists)) lists = std::move(chained);

    SafeSteps safe{.lists = bounds_of(lists, block_vectors), .cost = cost(lists)};
    const int64_t length = safe.lists.steps;
    safe.weights = Array::zeros(Type::s8, {vectors * taps * length * lanes * group});
    for (int64_t list = 0; list < std::ssize(lists); list++) {
        std::vector<Step> ordered = lists[list].chained;
        ordered.insert(ordered.end(), lists[list].singles.begin(), lists[list].singles.end());
        ordered.resize(length);
        for (const Step &step : ordered) safe.records.push_back(step.start);
        safe.records.insert(safe.records.end(), {int32_t(lists[list].chains()), int32_t(lists[list].singles.size())});
        for (int64_t c = 0; c < channels_of(list); c += lanes) {
            int8_t *first = safe.weights.as<int8_t>().data() + offset(list, c, 0, length);
            for (const Step &step : ordered) first = std::copy_n(&step.weights[c * group], lanes * group, first);
        }
    }
    return safe;
}

} // namespace quench
