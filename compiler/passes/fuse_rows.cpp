#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <algorithm>
#include <ranges>

namespace quench {
namespace {

/// Shorter rows leave vectors empty, so their steps do better as kernels of their own.
constexpr int64_t shortest_row = 16;
/// Longer ones do not stay in the first cache.
constexpr int64_t longest_row = 8192;

/// The indices of a load, by name, or nothing if one depends on data.
std::optional<std::map<std::string, Dim>> indices_in(std::span<const Formula> positions) {
    std::map<std::string, Dim> indices;
    for (const Formula &position : positions) {
        const std::optional<Dim> dim = position.dim();
        if (!dim) return {};
        for (const Dim &variable : dim->variables()) {
            if (variable.atom()->has_index) indices.emplace(variable.atom()->text, variable);
        }
    }
    return indices;
}

/// Whether these positions name the reader's row: they use just its first indices, and leave a long enough rest.
bool names_a_row(std::span<const Formula> positions, const Node *reader) {
    auto unmatched = indices_in(positions);
    if (!unmatched) return false;
    const std::vector<Dim> &indices = std::get<Map>(reader->definition).indices;
    size_t axis = 0;
    for (; axis < indices.size() && !unmatched->empty(); axis++) {
        if (indices[axis].atom() && unmatched->erase(indices[axis].atom()->text) == 0) return false;
    }
    const Shape rest(reader->shape.begin() + int(axis), reader->shape.end());
    return unmatched->empty() && element_count(rest).typical() >= shortest_row;
}

void fuse_single_load(Inliner &inliner, Node *producer, Node *reader, const Formula &load) {
    const Map &map = std::get<Map>(producer->definition), &reading = std::get<Map>(reader->definition);
    const auto used = indices_in(load->operands);
    if (!used) return;
    Dim visits = 1;
    for (const auto &[name, index] : *used) visits = visits * index.atom()->a;
    if (visits.typical() > element_count(producer->shape).typical()) return;

    const auto own = size_t(std::ranges::count_if(reading.indices, [](const Dim &index) { return index.atom(); }));
    const auto shared = size_t(std::ranges::count_if(
        reading.indices, [&](const Dim &index) { return index.atom() && used->contains(index.atom()->text); }));
    if (shared == own) {
        // Under another reduction, or reordered, a reduction would lose its vectors.
        if (!has_stage(map.formula) ||
            (used->size() == own && element_count(reader->shape) == element_count(producer->shape) &&
             std::ranges::all_of(load->operands,
                                 [](const Formula &index) { return index.number() || index->dims[0].atom(); }))) {
            inliner.inline_into(producer, reader);
        }
    } else if (used->size() > shared) {
        // Within reductions, which are computed once for each value of the indices that they depend on.
        const bool repeats = contains(reading.formula, [&](const Formula &part) {
            const auto is_the_load = [&](const Formula &inner) { return inner->hash == load->hash; };
            const auto is_unused = [&](const std::string &name) { return !used->contains(name); };
            return is_stage(part->op) && contains(part, is_the_load) &&
                   std::ranges::any_of(free_indices(part), is_unused);
        });
        if (!repeats && !has_stage(map.formula)) inliner.inline_into(producer, reader);
    } else if (names_a_row(load->operands, reader) &&
               (shared > 0 || has_stage(map.formula) || has_stage(reading.formula))) {
        inliner.replace_loads(producer, reader,
                              [&](const Formula &) { return computed_once(map.element_at(load->operands)); });
    }
}

/// Whether a map subtracts from a tensor a far smaller one. Doing so again costs less than a trip through memory.
bool is_centring(const Map &map) {
    const auto count = [&](size_t i) {
        Node *tensor = map.formula->operands[i]->tensor;
        return tensor ? element_count(tensor->shape).typical() : 0;
    };
    return map.formula->op == Op::subtract && count(1) > 0 && count(1) <= count(0) / shortest_row;
}

/// For a reader that passes over the same row several times.
void fuse_row_loads(Inliner &inliner, Node *producer, Node *reader, const std::vector<Formula> &loads) {
    const Map &map = std::get<Map>(producer->definition);
    if (producer->shape.empty() || has_stage(map.formula)) return;
    const auto row_name = [](const Formula &load) {
        return std::span(load->operands).first(load->operands.size() - 1);
    };
    const auto in_the_row = [&](const Formula &load) {
        const auto hash = [](const Formula &index) { return index->hash; };
        return load->operands.back().dim() && std::ranges::equal(row_name(load), row_name(loads[0]), {}, hash, hash);
    };
    const Dim along = Dim::index(producer->shape.back());
    const bool is_row =
        along.atom() && std::ranges::all_of(loads, in_the_row) && names_a_row(row_name(loads[0]), reader);
    const bool stays_in_cache = is_row && producer->shape.back().typical() <= longest_row;
    if (!stays_in_cache && is_centring(map) && has_stage(std::get<Map>(reader->definition).formula)) {
        inliner.inline_into(producer, reader);
        return;
    }
    if (!is_row) return;
    Indices position = loads[0]->operands;
    position.back() = along;
    const Formula row = row_of(map.element_at(position), {along});
    inliner.replace_loads(producer, reader, [&](const Formula &load) { return pick(row, {load->operands.back()}); });
}

} // namespace

void fuse_rows(Graph &graph) {
    Inliner inliner(graph);
    for (Node *node : inliner.nodes() | std::views::reverse) {
        const Map *map = plain_map(node);
        if (!map || node->is_constant) continue;
        const bool centres_for_two = is_centring(*map) && !inliner.is_stored(node) && inliner.readers(node).size() == 2;
        if (widens_cheaply(*map) || centres_for_two) {
            for (Node *reader : inliner.readers(node)) inliner.inline_into(node, reader);
        }
        Node *reader = inliner.sole_reader(node);
        if (!reader || !plain_map(reader)) continue;
        const std::vector<Formula> loads = loads_of(node, reader);
        if (loads.size() == 1)
            fuse_single_load(inliner, node, reader, loads[0]);
        else
            fuse_row_loads(inliner, node, reader, loads);
    }
}

} // namespace quench
