#include "importer/operators/stand_ins.h"

#include "graph/rewrite.h"
#include "importer/ancestors.h"
#include "importer/operators/shapes.h"

#include <algorithm>
#include <random>

namespace quench {
namespace {

/// By the name of a symbol or an index.
using Replacements = std::map<std::string, Dim>;

bool has_only_free_dims(const Graph &graph, const Dim &dim) {
    return std::ranges::all_of(dim.variables(), [&](const Dim &variable) {
        return std::ranges::count(graph.free_dims, variable, &FreeDim::symbol) > 0;
    });
}

/// Whether the graph can set extents by `taken`, and sets none within the branch.
bool can_rebuild(const Graph &graph, Tensor taken) {
    const auto is_loop_variable = [&](Node *node) {
        return std::holds_alternative<Input>(node->definition) &&
               std::ranges::count(graph.inputs, Tensor(node), &Port::tensor) == 0;
    };
    const auto is_inner_extent = [&](const Node *node) {
        return node->id > taken->id && std::holds_alternative<Extent>(node->definition);
    };
    return std::ranges::none_of(nodes_behind({taken}), is_loop_variable) &&
           std::ranges::none_of(graph.live_nodes(), is_inner_extent);
}

/// Values of the symbols that leave no slack negative. Tries the typical ones, then small ones and those in the slacks.
std::optional<std::map<std::string, int64_t>> suitable_values(const std::vector<Dim> &slacks) {
    std::vector<int64_t> candidates = {1, 2, 3, 4, 6, 8, 16, 32, 64, 256};
    std::map<std::string, Range> ranges;
    for (const Dim &slack : slacks) {
        for (const Dim &symbol : slack.variables()) ranges[symbol.text()] = symbol.atom()->range;
        const int64_t offset = slack.evaluate([](const Atom &) { return 0; });
        if (offset < 0 && offset >= -max_elements) candidates.push_back(-offset);
    }
    std::minstd_rand random;
    std::map<std::string, int64_t> values;
    const auto holds = [&](const Dim &slack) {
        return slack.evaluate([&](const Atom &symbol) { return values.at(symbol.text); }) >= 0;
    };
    for (int attempt = 0; attempt < 1000; attempt++) {
        const int64_t common = candidates[random() % candidates.size()];
        for (const auto &[name, range] : ranges) {
            const int64_t choices[] = {range.typical, common, candidates[random() % candidates.size()]};
            values[name] = std::clamp(choices[attempt == 0 ? 0 : random() % 3], range.min, range.max);
        }
        if (std::ranges::all_of(slacks, holds)) return values;
    }
    return {};
}

/// `x` if the extents turn out equal, and otherwise some of its elements or zeros.
Tensor fitted(Graph &graph, Tensor x, const Shape &shape) {
    const Shape own = x.shape();
    if (own == shape) return x;
    for (int axis = 0; axis < x.rank(); axis++) {
        if (own[axis] != shape[axis] && own[axis].lower_bound() < 1)
            x = pad_axis(graph, x, axis, 0, 1, literal(x.type(), 0));
    }
    return graph.map(shape, [&](std::vector<Dim> at) {
        for (int axis = 0; axis < x.rank(); axis++) {
            if (own[axis] != shape[axis]) at[axis] = min(at[axis], x.shape()[axis] - 1);
        }
        return x(at);
    });
}

/// Copies nodes, with other Dims in the place of some symbols.
class Copier {
public:
    Copier(Graph &graph, Replacements symbols) : graph_(graph), replacements_(std::move(symbols)) {}

    /// Its operands that have not been copied are fitted to their new shapes.
    void copy(const Node &node) {
        graph_.origins = node.origins;
        const Shape shape = replaced(node.shape);
        Tensor result;
        if (const auto *map = std::get_if<Map>(&node.definition)) {
            result = copy_of(shape, *map);
        } else if (const auto *concat = std::get_if<Concat>(&node.definition)) {
            result = graph_.concat(replaced(concat->parts), concat->axis);
        } else {
            const auto &routine = std::get<Routine>(node.definition);
            result = graph_.routine(
                node.type, shape,
                {routine.name, replaced(routine.inputs), replaced(routine.scalars), replaced(routine.scratch_bytes)});
        }
        copies_[&node] = result;
    }

    Dim replaced(const Dim &dim) { return dim.substitute(replacements_); }

    Tensor replaced(Tensor x) {
        if (x && !copies_.contains(x.node())) copies_[x.node()] = fitted(graph_, x, replaced(x.shape()));
        return x ? copies_.at(x.node()) : x;
    }

private:
    template <typename T> std::vector<T> replaced(std::vector<T> items) {
        for (T &item : items) item = replaced(item);
        return items;
    }

    Formula replaced(const Formula &formula) {
        visit(formula, [&](const Formula &part) {
            if (part->op == Op::dim) return;
            for (const Dim &index : part->dims) replacements_[index.text()] = Dim::index(replaced(index.atom()->a));
        });
        return rewrite(rewrite_dims(formula, [&](const Dim &dim) { return replaced(dim); }), [&](const Formula &part) {
            return part->tensor ? replaced(Tensor(part->tensor))(part->operands) : part;
        });
    }

    Tensor copy_of(const Shape &shape, const Map &map) {
        const auto element = [&](const std::vector<Dim> &at) {
            for (size_t axis = 0; axis < at.size(); axis++) {
                if (const Atom *index = map.indices[axis].atom()) replacements_[index->text] = at[axis];
            }
            return replaced(map.formula);
        };
        if (!map.product) return graph_.map(shape, element);
        Product product = *map.product;
        for (Tensor *operand : {&product.input, &product.weights, &product.bias}) *operand = replaced(*operand);
        for (Window &window : product.windows) window.pad = replaced(window.pad);
        product.padding = replaced(product.padding);
        return graph_.product(shape, product, [&](const Formula &, const std::vector<Dim> &at) { return element(at); });
    }

    Graph &graph_;
    Replacements replacements_;
    std::map<const Node *, Tensor> copies_;
};

/// None if the needs are those of the whole graph anyway, or cannot be lifted.
Replacements stand_ins_for(Graph &graph, Tensor taken, const std::vector<Requirement> &needs) {
    std::vector<Dim> slacks;
    for (const Requirement &outer : graph.requirements) {
        if (has_only_free_dims(graph, outer.slack)) slacks.push_back(outer.slack);
    }
    const size_t outer_count = slacks.size();
    for (const Requirement &need : needs) {
        if (!has_only_free_dims(graph, need.slack)) return {};
        const auto implies = [&](const Dim &slack) { return provably_at_most(slack, need.slack); };
        if (std::ranges::none_of(slacks, implies)) slacks.push_back(need.slack);
    }
    if (slacks.size() == outer_count || !can_rebuild(graph, taken)) return {};
    const auto values = suitable_values(slacks);
    Replacements stand_ins;
    for (const auto &[name, symbol] : graph.free_dims) {
        if (!values || !values->contains(symbol.text())) continue;
        const Dim least = symbol.lower_bound(), spare = values->at(symbol.text());
        const Formula excess = select(taken.scalar(), symbol - least, spare - least);
        stand_ins[symbol.text()] =
            least + graph.extent(filled(graph, {}, cast(Type::s32, excess)), max(symbol, spare) - least);
    }
    return stand_ins;
}

} // namespace

void require_if(Graph &graph, Tensor taken, const std::vector<Requirement> &needs, std::vector<Tensor> &results) {
    const Replacements stand_ins = stand_ins_for(graph, taken, needs);
    for (const auto &[slack, message] : needs) graph.require_at_most(0, slack.substitute(stand_ins), message);
    if (stand_ins.empty()) return;

    const std::vector<std::string> origins = graph.origins;
    Copier copier(graph, stand_ins);
    const auto is_shared = [&](const Node *node) { return node->id <= taken->id || node->is_constant; };
    for (const Node *node : nodes_behind(results, is_shared)) copier.copy(*node);
    graph.origins = origins;
    for (Tensor &result : results) {
        if (!is_shared(result.node())) result = fitted(graph, copier.replaced(result), result.shape());
    }
}

} // namespace quench
