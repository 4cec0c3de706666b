#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <algorithm>
#include <unordered_set>

namespace quench {
namespace {

/// The byte that alone decides `value`, by arithmetic that is the same on every target. Empty if there is none.
Formula deciding_byte(const Formula &value) {
    Formula byte;
    std::unordered_set<uint64_t> seen;
    for (std::vector<Formula> open = {value}; !open.empty();) {
        const Formula part = open.back();
        open.pop_back();
        if (part->op == Op::literal || !seen.insert(part->hash).second) continue;
        if (part.type() == Type::u8) {
            if (byte) return {};
            byte = part;
        } else if (part->op >= Op::cast && part->op <= Op::round_small) {
            open.insert(open.end(), part->operands.begin(), part->operands.end());
        } else {
            return {};
        }
    }
    return byte;
}

bool agree_for_every_byte(Graph &graph, const Formula &a, const Formula &b, const Formula &byte) {
    const Tensor agrees = graph.map(
        {256}, [&](const std::vector<Dim> &at) { return replaced(equal(a, b), byte, cast(Type::u8, at[0])); });
    return std::ranges::all_of(agrees.value().as<uint8_t>(), std::identity());
}

/// Takes round_small(min(max(real / scale, low), high)).
Formula without_division(Graph &graph, const Formula &rounded) {
    if (rounded->op != Op::round_small) return rounded;
    const Formula &clamped = rounded->operands[0];
    if (clamped->op != Op::min || clamped->operands[0]->op != Op::max) return rounded;
    const Formula &quotient = clamped->operands[0]->operands[0];
    if (quotient->op != Op::divide || !quotient->operands[1].number()) return rounded;
    const Formula byte = deciding_byte(rounded);
    if (!byte) return rounded;
    const Formula product = quotient->operands[0] * (1 / quotient->operands[1]);
    Formula cheaper = apply(Op::round_small, {clamp(product, clamped->operands[0]->operands[1], clamped->operands[1])});
    return agree_for_every_byte(graph, rounded, cheaper, byte) ? cheaper : rounded;
}

} // namespace

void avoid_divisions(Graph &graph) {
    for (Node *node : graph.live_nodes()) {
        auto *map = std::get_if<Map>(&node->definition);
        if (!map || node->is_constant) continue;
        map->formula = rewrite(map->formula, [&](const Formula &part) { return without_division(graph, part); });
    }
}

} // namespace quench
