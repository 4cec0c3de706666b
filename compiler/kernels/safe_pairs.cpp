#include "compiler/kernels/safe_pairs.h"

#include "schedules/rule_terms.h"

#include <algorithm>
#include <array>
#include <bit>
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
    StepLists bounds{.vectors = block_vectors};
    for (const StepList &list : lists) {
        bounds.steps = std::max(bounds.steps, list.steps());
        bounds.has_chains = bounds.has_chains || list.chains() > 0;
        bounds.has_singles = bounds.has_singles || !list.singles.empty();
    }
    // Each loop has room for two turns. With one, Halide would size the staged input by the start that it loads.
    bounds.steps = std::max<int64_t>(bounds.steps, bounds.has_chains ? 4 : 2);
    bounds.has_singles = bounds.has_singles || !bounds.has_chains; // for weights that are all 0
    bounds.are_ragged = (bounds.has_chains && bounds.has_singles) ||
                        std::ranges::any_of(lists, [&](const StepList &list) { return list.steps() != bounds.steps; });
    // Up to an eighth more room lets layers of one shape share a kernel, though their weights differ.
    const auto grain = int64_t(std::bit_floor(uint64_t(bounds.steps / 8)));
    if (bounds.are_ragged && grain > 1) bounds.steps = ceil_of(bounds.steps, grain) * grain;
    return bounds;
}

double cost_of(const std::vector<StepList> &lists, const StepLists &bounds) {
    // A chain takes five instructions for six. A second loop has a cost of its own, and so has one of varying length.
    double total = 0;
    for (const StepList &list : lists) total += 1.7 * double(list.chains()) + double(list.singles.size());
    const int loops = int(bounds.has_chains) + int(bounds.has_singles);
    return total / double(lists.size()) + 0.5 * (loops - 1 + (bounds.are_ragged ? loops : 0));
}

/// Packed weights, in blocks of channels that have a list for each tap.
struct Blocks {
    Blocks(const Array &packed, int block_vectors)
        : vectors(packed.shape.front()), lanes(packed.shape.end()[-2]),
          taps(packed.size() / (vectors * packed.shape.end()[-3] * lanes * group)), block_vectors(block_vectors) {}

    int64_t lists() const { return ceil_of(vectors, block_vectors) * taps; }
    int64_t channels(int64_t list) const {
        return lanes * std::min<int64_t>(block_vectors, vectors - list / taps * block_vectors);
    }
    /// Of a channel's first weights, if each list has `steps`.
    int64_t offset(int64_t list, int64_t channel, int64_t steps) const {
        const int64_t vector = list / taps * block_vectors + channel / lanes;
        return ((vector * taps + list % taps) * steps * lanes + channel % lanes) * group;
    }

    int64_t vectors, lanes, taps;
    int block_vectors;
};

struct Listing {
    std::vector<StepList> lists;
    StepLists bounds;
    double cost;
};

Listing listing_of(std::vector<StepList> lists, int block_vectors) {
    const StepLists bounds = bounds_of(lists, block_vectors);
    const double cost = cost_of(lists, bounds);
    return {std::move(lists), bounds, cost};
}

Listing cheaper(Listing first, Listing second) { return std::move(second.cost < first.cost ? second : first); }

Listing list_steps(const Array &packed, int block_vectors, bool may_chain) {
    const Blocks blocks(packed, block_vectors);
    const int64_t steps = packed.shape.end()[-3];
    std::vector<StepList> lists(blocks.lists()), chained;
    for (int64_t list = 0; list < std::ssize(lists); list++) {
        std::vector<Column> columns(steps * group);
        for (int64_t c = 0; c < blocks.channels(list); c++) {
            const int8_t *weight = packed.as<int8_t>().data() + blocks.offset(list, c, steps);
            const int64_t pitch = blocks.lanes * group;
            for (Column *column = columns.data(), *end = column + columns.size(); column < end; weight += pitch) {
                for (int place = 0; place < group; place++) (*column++)[c] = weight[place];
            }
        }
        lists[list].singles = cut_into_steps(std::move(columns));
        if (may_chain) chained.push_back(with_chains(lists[list].singles));
    }
    Listing best = listing_of(std::move(lists), block_vectors);
    if (may_chain) best = cheaper(std::move(best), listing_of(std::move(chained), block_vectors));
    // Fewer channels clash less, but a single vector loads an input for each multiply, which costs 7% (Zen 3).
    if (block_vectors == 1) best.cost *= 1.07;
    return best;
}

/// With the best number of vectors to share a list, which are those of a tile.
Listing best_listing(const Array &packed, int64_t group_channels, KnobSetter &knob) {
    const int64_t lanes = packed.shape.end()[-2],
                  vectors = group_channels != 0 ? group_channels / lanes : packed.shape[0];
    const auto fits = [&](int64_t block) {
        return block >= 1 && block <= std::min(vectors, most_channels / lanes) &&
               (group_channels == 0 || vectors % block == 0);
    };
    const bool may_chain = knob("chains", 1, 0, 1) != 0;
    if (const int64_t wanted = knob.wanted_or("vectors", 0); fits(wanted))
        return list_steps(packed, int(wanted), may_chain);
    if (!fits(2) || vectors == 3) return list_steps(packed, 1, may_chain);
    Listing twos = list_steps(packed, 2, may_chain);
    if (twos.cost < double(packed.shape.end()[-3])) return twos; // with few clashes to avoid
    return cheaper(std::move(twos), list_steps(packed, 1, may_chain));
}

} // namespace

bool are_pairs_safe(const Array &packed) {
    const std::span<const int8_t> weights = packed.as<int8_t>();
    for (size_t i = 0; i < weights.size(); i += 2) {
        if (may_saturate(weights[i], weights[i + 1])) return false;
    }
    return true;
}

std::optional<SafeSteps> list_safe_steps(const Array &packed, int64_t group_channels, double most_cost,
                                         KnobSetter &knob) {
    const Listing best = best_listing(packed, group_channels, knob);
    if (best.cost >= most_cost) return {};
    const Blocks blocks(packed, best.bounds.vectors);
    const int64_t length = best.bounds.steps, lanes = blocks.lanes;
    SafeSteps safe{best.bounds, Array::zeros(Type::s8, {blocks.vectors * blocks.taps * length * lanes * group})};
    for (int64_t list = 0; list < blocks.lists(); list++) {
        const StepList &steps = best.lists[list];
        std::vector<Step> ordered = steps.chained;
        ordered.insert(ordered.end(), steps.singles.begin(), steps.singles.end());
        ordered.resize(length);
        for (const Step &step : ordered) safe.records.push_back(step.start);
        safe.records.insert(safe.records.end(), {int32_t(steps.chains()), int32_t(steps.singles.size())});
        for (int64_t c = 0; c < blocks.channels(list); c += lanes) {
            int8_t *first = safe.weights.as<int8_t>().data() + blocks.offset(list, c, length);
            for (const Step &step : ordered) first = std::copy_n(&step.weights[c * group], lanes * group, first);
        }
    }
    return safe;
}

} // namespace quench
