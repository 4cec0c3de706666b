#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace quench {
namespace {

/// What a lookup is worth in operations on vectors (Zen 5): among others, and in a kernel that does nothing else.
constexpr int lookup_cost = 30, lone_lookup_cost = 18;

/// The last byte in `formula` that `byte` alone decides, which may be `byte` itself.
Formula last_function_of(const Formula &byte, const Formula &formula) {
    std::unordered_set<uint64_t> decided = {byte->hash};
    const auto is_known = [&](const Formula &part) { return part->op == Op::literal || decided.contains(part->hash); };
    Formula last = byte;
    visit(formula, [&](const Formula &part) {
        if (part->op < Op::cast || part->op > Op::atanh || !std::ranges::all_of(part->operands, is_known)) return;
        decided.insert(part->hash);
        if (is_byte(part.type())) last = part;
    });
    return last;
}

/// Moves a map's `bytes`, and its product, into a tensor, and returns their load. Indices come faster from memory than
/// from the lanes of a vector.
Formula stored(Graph &graph, const Shape &shape, Map &map, const Formula &bytes) {
    const auto element = [&](const std::vector<Dim> &at) {
        return substitute(bytes, map.indices, {at.begin(), at.end()});
    };
    if (!map.product) return graph.map(shape, element)(map.indices);
    const auto finish = [&](const Formula &, const std::vector<Dim> &at) { return element(at); };
    return graph.product(shape, std::exchange(map.product, {}).value(), finish)(map.indices);
}

void tabulate(Graph &graph, const Node &node, Map &map) {
    Formula byte, function;
    const auto stands_alone = [&](const Formula &from, const Formula &to) {
        return to->hash == map.formula->hash && from.type() == node.type;
    };
    int most_saved = 0;
    visit(map.formula, [&](const Formula &part) {
        if (!is_byte(part.type()) || part->op == Op::literal) return;
        const Formula last = last_function_of(part, map.formula);
        const int saved = cost_of(last) - cost_of(part) - (stands_alone(part, last) ? lone_lookup_cost : lookup_cost);
        if (saved > most_saved) byte = part, function = last, most_saved = saved;
    });
    if (!byte) return;
    graph.origins = node.origins;
    const Tensor table = graph.map(
        {256}, [&](const std::vector<Dim> &at) { return replaced(function, byte, cast(byte.type(), at[0])); });
    table->is_lookup_table = true;
    const Formula index =
        stands_alone(byte, function) && byte->op != Op::load ? stored(graph, node.shape, map, byte) : byte;
    map.formula = replaced(map.formula, function, table(Indices{cast(Type::s32, cast(Type::u8, index))}));
}

} // namespace

void look_up_bytes(Graph &graph) {
    for (Node *node : graph.live_nodes()) {
        if (auto *map = std::get_if<Map>(&node->definition); map && !node->is_constant) tabulate(graph, *node, *map);
    }
}

} // namespace quench
