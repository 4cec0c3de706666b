#include "importer/operators/iterations.h"

#include "graph/rewrite.h"
#include "importer/operators/shapes.h"

#include <algorithm>

namespace quench {

Tensor Iterations::placeholder(Type type, const Shape &shape) {
    const Tensor x = graph_.input("", type, shape);
    graph_.inputs.pop_back();
    if (!first_id_) first_id_ = x->id;
    varies_[x.node()] = true;
    return x;
}

void Iterations::define(Tensor placeholder, Tensor values) { values_[placeholder.node()] = values; }

bool Iterations::varies(Tensor x) {
    if (!first_id_ || x->id < *first_id_) return false;
    if (const auto known = varies_.find(x.node()); known != varies_.end()) return known->second;
    const bool result =
        std::ranges::any_of(operands_of(*x.node()), [&](Node *operand) { return varies(Tensor(operand)); });
    return varies_[x.node()] = result;
}

std::optional<Tensor> Iterations::constant_step(Tensor placeholder, Tensor next) {
    if (next == placeholder) return filled(graph_, next.shape(), literal(next.type(), 0));
    const Map *map = std::get_if<Map>(&next->definition);
    if (!map || map->product || next.shape() != placeholder.shape()) return {};
    const Op op = map->formula->op;
    if (op != Op::add && op != Op::subtract) return {};
    const uint64_t previous = placeholder(map->indices)->hash;
    Formula base = map->formula->operands[0], step = map->formula->operands[1];
    if (op == Op::add && step->hash == previous) std::swap(base, step);
    const auto reads_varying = [&](const Formula &part) { return part->tensor && varies(Tensor(part->tensor)); };
    if (base->hash != previous || contains(step, reads_varying)) return {};
    return graph_.map(next.shape(), [&](const std::vector<Dim> &at) {
        return substitute(op == Op::add ? step : -step, map->indices, Indices(at.begin(), at.end()));
    });
}

Tensor Iterations::all_of(Tensor x) {
    if (const auto known = values_.find(x.node()); known != values_.end()) return known->second;
    const Shape shape = joined({{count_}, x.shape()});
    Tensor values;
    if (!varies(x)) {
        values = broadcast_to(graph_, x, shape);
    } else if (const auto *map = std::get_if<Map>(&x->definition); map && !map->product) {
        values = all_of_map(shape, *map);
    } else if (const auto *concat = std::get_if<Concat>(&x->definition)) {
        std::vector<Tensor> parts = concat->parts;
        for (Tensor &part : parts) part = all_of(part);
        values = graph_.concat(parts, concat->axis + 1);
    } else {
        refuse("the trip count is {} and node '{}' changes with the iteration; expected a constant count, or only "
               "element-wise, shape and reduction operators",
               count_.text(), fmt::join(x->origins, ", "));
    }
    return values_[x.node()] = values;
}

Tensor Iterations::all_of_map(const Shape &shape, const Map &map) {
    return graph_.map(shape, [&](const std::vector<Dim> &at) {
        return rewrite(map.element_at(Indices(at.begin() + 1, at.end())), [&](const Formula &part) {
            if (!part->tensor || !varies(Tensor(part->tensor))) return part;
            Indices indices = part->operands;
            indices.insert(indices.begin(), at[0]);
            return all_of(Tensor(part->tensor))(indices);
        });
    });
}

} // namespace quench
