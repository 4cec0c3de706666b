#include "importer/constant_budget.h"

#include "graph/rewrite.h"
#include "importer/ancestors.h"

#include <algorithm>
#include <unordered_map>

namespace quench {
namespace {

constexpr double free_steps = 1 << 20, steps_per_stored_element = 64;

/// How often the innermost part of a formula is evaluated for one element.
double repeats_in(const Formula &formula) {
    std::unordered_map<uint64_t, double> repeats;
    visit(formula, [&](const Formula &part) {
        double count = 1;
        for (const Formula &operand : part->operands) count = std::max(count, repeats.at(operand->hash));
        if (is_reduction(part->op)) {
            for (const Dim &index : part->dims) count *= double(index.atom()->a.typical());
        }
        repeats[part->hash] = count;
    });
    return repeats.at(formula->hash);
}

double steps_for(const Node &node) {
    const Map *map = std::get_if<Map>(&node.definition);
    return double(element_count(node.shape).typical()) * (map ? repeats_in(map->formula) : 1);
}

} // namespace

void ConstantBudget::review(Tensor result) {
    for (Node *node : nodes_behind({result}, [&](const Node *seen) { return reviewed_.contains(seen); })) {
        reviewed_.insert(node);
        if (std::holds_alternative<Constant>(node->definition)) stored_elements_ += double(node->value->size());
        if (!node->is_constant || node->value) continue;
        node->is_constant = steps_for(*node) <= free_steps + steps_per_stored_element * stored_elements_ &&
                            std::ranges::all_of(operands_of(*node), &Node::is_constant);
    }
}

} // namespace quench
