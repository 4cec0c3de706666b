#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <cmath>

namespace quench {
namespace {

/// An integer that equals round(real) + offset, modulo the size of its type, where round(real) lies in [low, high].
struct Rounded {
    Formula real;
    int64_t low, high, offset;
};

/// The same value after wrapping into `type`, unless the range straddles the point where it wraps.
std::optional<Rounded> wrapped(Rounded value, Type type) {
    const auto first = literal(type, value.low + value.offset)->value.integer;
    const auto last = literal(type, value.high + value.offset)->value.integer;
    if (last - first != value.high - value.low || std::abs(first) > 1 << 20) return {};
    value.offset = first - value.low;
    return value;
}

std::optional<Rounded> as_rounded(const Formula &formula) {
    if (!is_integer(formula.type()) || formula->operands.empty()) return {};
    const Formula &first = formula->operands.front();
    if (formula->op == Op::round_small) {
        if (first.type() != Type::f32 || first->op != Op::min || first->operands[0]->op != Op::max) return {};
        const auto low = first->operands[0]->operands[1].number(), high = first->operands[1].number();
        if (!low || !high || *low > *high || *high - *low > 65535) return {};
        return Rounded{first, std::lrint(*low), std::lrint(*high), 0};
    }
    int64_t step = 0;
    if (formula->op != Op::cast) {
        const std::optional<double> number = formula->operands.back().number();
        if (!number || std::abs(*number) > 65535) return {};
        const bool flips = formula->op == Op::bit_xor && size_of(formula.type()) == 1 && std::abs(*number) == 128;
        if (formula->op != Op::add && formula->op != Op::subtract && !flips) return {};
        step = int64_t(formula->op == Op::subtract ? -*number : *number);
    }
    std::optional<Rounded> value = as_rounded(first);
    // Bytes may wrap on the way, as long as whatever widens them sees one unbroken range.
    if (value && size_of(formula.type()) > size_of(first.type())) value = wrapped(*value, first.type());
    if (value) value->offset += step;
    return value;
}

Formula keep_wide(const Formula &part) {
    if (part->op != Op::cast || (part.type() != Type::f32 && part.type() != Type::s32)) return part;
    std::optional<Rounded> value = as_rounded(part->operands[0]);
    if (value) value = wrapped(*value, part->operands[0].type());
    if (!value) return part;
    if (part.type() == Type::s32) return apply(Op::round_small, {value->real}) + value->offset;
    return (value->real + rounding_shift) + (float(value->offset) - rounding_shift);
}

/// A stored int8 is widened as it is loaded, which flipping its sign first would prevent.
Formula keep_sign(const Formula &part) {
    if (part->op != Op::subtract || part.type() != Type::s32 || part->operands[0]->op != Op::cast) return part;
    const Formula &flipped = part->operands[0]->operands[0];
    if (flipped->op != Op::bit_xor || flipped.type() != Type::u8 || flipped->operands[1].number() != 128) return part;
    const Formula &byte = flipped->operands[0];
    if (byte->op != Op::cast || byte->operands[0]->op != Op::load || byte->operands[0].type() != Type::s8) return part;
    return cast(Type::s32, byte->operands[0]) - (part->operands[1] - 128);
}

} // namespace

void skip_byte_round_trips(Graph &graph) {
    for (Node *node : graph.live_nodes()) {
        auto *map = std::get_if<Map>(&node->definition);
        if (map && !node->is_constant) map->formula = rewrite(rewrite(map->formula, keep_wide), keep_sign);
    }
}

} // namespace quench
