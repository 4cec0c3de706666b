#include "compiler/passes/inliner.h"

#include "graph/positions.h"
#include "graph/rewrite.h"

#include <algorithm>

namespace quench {

/// Moves fuse without end, and naming them all at each step would take quadratic time.
constexpr size_t most_origins = 256;

Inliner::Inliner(const Graph &graph) : nodes_(graph.live_nodes()) {
    for (const Port &output : graph.outputs) uses_[output.tensor.node()].stored = true;
    for (Node *node : nodes_) {
        uses_.try_emplace(node);
        Node without_formula = *node;
        if (auto *map = std::get_if<Map>(&without_formula.definition)) {
            for (const Formula &load : parts_of(map->formula, Op::load)) uses_[load->tensor].readers[node->id] = node;
            map->formula = Dim(0);
        }
        for (const Node *operand : operands_of(without_formula)) uses_[operand].stored = true;
    }
}

std::vector<Node *> Inliner::readers(const Node *node) const {
    std::vector<Node *> readers;
    for (const auto &[id, reader] : uses_.at(node).readers) readers.push_back(reader);
    return readers;
}

Node *Inliner::sole_reader(const Node *node) const {
    const Uses &uses = uses_.at(node);
    return !uses.stored && uses.readers.size() == 1 ? uses.readers.begin()->second : nullptr;
}

bool Inliner::replace_loads(Node *producer, Node *reader, const std::function<Formula(const Formula &)> &value_of) {
    Formula &formula = std::get<Map>(reader->definition).formula;
    bool complete = true;
    const Formula fused = rewrite(formula, [&](const Formula &part) {
        const Formula value = part->tensor == producer ? value_of(part) : part;
        complete = complete && value;
        return value ? value : part;
    });
    if (!complete || cost_of(fused) > std::max(largest_formula, cost_of(formula)) || has_tangled_indices(fused))
        return false;

    for (const Formula &load : parts_of(formula, Op::load)) uses_[load->tensor].readers.erase(reader->id);
    for (const Formula &load : parts_of(fused, Op::load)) uses_[load->tensor].readers[reader->id] = reader;
    formula = fused;
    std::vector<std::string> origins = producer->origins;
    if (const Uses &uses = uses_[producer]; uses.readers.empty() && !uses.stored) {
        for (const Node *operand : operands_of(*producer)) uses_[operand].readers.erase(producer->id);
        producer->origins = std::vector<std::string>();
    }
    if (origins.size() > most_origins) origins.resize(most_origins);
    std::erase_if(origins, [&](const std::string &origin) { return std::ranges::count(reader->origins, origin) > 0; });
    reader->origins.insert(reader->origins.begin(), origins.begin(), origins.end());
    return true;
}

bool Inliner::inline_into(Node *producer, Node *reader) {
    const Map &map = std::get<Map>(producer->definition);
    return replace_loads(producer, reader, [&](const Formula &load) { return map.element_at(load->operands); });
}

Map *plain_map(Node *node) {
    Map *map = std::get_if<Map>(&node->definition);
    return map && !map->product ? map : nullptr;
}

bool is_move(const Formula &formula) {
    if (formula->op == Op::load) {
        return std::ranges::all_of(formula->operands, [](const Formula &index) { return index.dim().has_value(); });
    }
    const bool keeps_bytes =
        size_of(formula.type()) == 1 && !formula->operands.empty() && size_of(formula->operands[0].type()) == 1;
    const bool flips = (formula->op == Op::bit_xor || formula->op == Op::add) && formula->operands[1].number();
    if (keeps_bytes && (formula->op == Op::cast || flips)) return is_move(formula->operands[0]);
    return formula->op == Op::literal || formula->op == Op::dim;
}

std::vector<Formula> loads_of(const Node *producer, const Node *reader) {
    std::vector<Formula> loads = parts_of(std::get<Map>(reader->definition).formula, Op::load);
    std::erase_if(loads, [&](const Formula &load) { return load->tensor != producer; });
    return loads;
}

bool reads_in_place(const Node *producer, const Node *reader) {
    const std::vector<Formula> loads = loads_of(producer, reader);
    return producer->shape == reader->shape && loads.size() == 1 &&
           std::ranges::equal(loads[0]->operands, std::get<Map>(reader->definition).indices,
                              [](const Formula &index, const Dim &own) { return index.dim() == own; });
}

Node *sliced_by(const Node &node) {
    const Map *map = std::get_if<Map>(&node.definition);
    Node *whole = map && !map->product ? map->formula->tensor : nullptr;
    if (!whole || whole->shape.size() != node.shape.size()) return nullptr;
    for (size_t axis = 1; axis < node.shape.size(); axis++) {
        if (whole->shape[axis] != node.shape[axis] || map->formula->operands[axis].dim() != map->indices[axis])
            return nullptr;
    }
    return whole;
}

bool widens_cheaply(const Map &map) {
    const auto is_narrower = [&](const Formula &load) { return size_of(load.type()) < size_of(map.formula.type()); };
    return cost_of(map.formula) <= 5 && !has_stage(map.formula) &&
           std::ranges::all_of(parts_of(map.formula, Op::load), is_narrower);
}

int cost_of(const Formula &formula) {
    int cost = 0;
    visit(formula, [&](const Formula &part) {
        cost += is_transcendental(part->op) ? 12 : part->operands.empty() ? 0 : 1;
    });
    return cost;
}

} // namespace quench
