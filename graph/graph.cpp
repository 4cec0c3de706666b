#include "graph/graph.h"

#include "graph/error.h"
#include "graph/rewrite.h"

#include <algorithm>
#include <cctype>
#include <unordered_set>

namespace quench {
namespace {

bool has_symbols(const Formula &formula) {
    return contains(formula, [](const Formula &part) {
        return std::ranges::any_of(part->dims, [](const Dim &dim) {
            return std::ranges::any_of(dim.variables(), [](const Dim &variable) {
                return variable.atom()->kind == Atom::Kind::symbol || !variable.atom()->a.constant();
            });
        });
    });
}

bool follows_from_constants(const Node &node) {
    if (std::holds_alternative<Constant>(node.definition)) return true;
    const Map *map = std::get_if<Map>(&node.definition);
    const bool evaluable =
        map ? !map->product && !has_symbols(map->formula) : std::holds_alternative<Concat>(node.definition);
    return evaluable && fixed_extents(node.shape) && std::ranges::all_of(operands_of(node), &Node::is_constant);
}

/// All but the constant one, which comes last.
std::span<const Dim::Term> varying_terms(const Dim &dim) {
    const std::span terms(dim.terms());
    return terms.first(terms.size() - (!terms.empty() && terms.back().factors.empty() ? 1 : 0));
}

bool is_same_term(const Dim::Term &a, const Dim::Term &b) {
    return a.coefficient == b.coefficient && std::ranges::equal(a.factors, b.factors, {}, &Atom::text, &Atom::text);
}

} // namespace

Type Tensor::type() const { return node_->type; }
const Shape &Tensor::shape() const { return node_->shape; }
bool Tensor::is_constant() const { return node_->is_constant; }

Formula element_of(const Array &array, int64_t position) {
    return with_storage_type(array.type, [&]<typename T>(T) {
        const T element = array.as<T>()[std::clamp<int64_t>(position, 0, array.size() - 1)];
        return literal(array.type, std::conditional_t<std::is_integral_v<T>, T, double>(element));
    });
}

Formula Tensor::operator()(const Indices &indices) const {
    invariant(int(indices.size()) == rank(), "a load needs one index for each axis");
    const Dim count = element_count(shape());
    if (count == 0) return literal(type(), 0);
    Operation load{.op = Op::load, .type = type(), .tensor = node_};
    std::vector<Dim> fixed;
    for (int axis = 0; axis < rank(); axis++) {
        load.operands.push_back(shape()[axis] == 1 ? Formula(Dim(0)) : cast(Type::s64, indices[axis]));
        if (load.operands.back()->op == Op::literal) fixed.emplace_back(load.operands.back()->value.integer);
    }
    if (is_constant() && int(fixed.size()) == rank() && (node_->value || count.typical() <= 64)) {
        return element_of(value(), flat_position(shape(), fixed).typical());
    }
    return Formula(std::move(load));
}

Tensor Graph::add(Type type, Shape shape, decltype(Node::definition) definition) {
    if (element_count(shape).lower_bound() > max_elements) {
        refuse("a tensor of shape {} has more than the limit of {} elements", text_of(shape), max_elements);
    }
    if (std::ranges::any_of(shape, [](const Dim &extent) { return extent.upper_bound() < 0; })) {
        refuse("shape {} has a negative extent", text_of(shape));
    }
    nodes_.push_back(
        std::make_unique<Node>(Node{int(nodes_.size()), type, std::move(shape), std::move(definition), origins}));
    nodes_.back()->is_constant = follows_from_constants(*nodes_.back());
    return Tensor(nodes_.back().get());
}

Dim Graph::free_dim(const std::string &name, Range range) {
    // The model's own name where that is safe, so that messages can be read.
    std::string symbol = name;
    std::ranges::replace_if(symbol, [](unsigned char c) { return c > 127 || !std::isalnum(c); }, '_');
    if (symbol.empty() || !std::isalpha(symbol[0])) symbol = "dim" + symbol;
    while (std::ranges::any_of(free_dims, [&](const FreeDim &other) { return other.symbol.text() == symbol; }))
        symbol += '_';
    Dim dim = Dim::symbol(symbol, range);
    if (!dim.constant()) free_dims.push_back({name, dim});
    return dim;
}

Tensor Graph::input(const std::string &name, Type type, Shape shape) {
    inputs.push_back({name, add(type, std::move(shape), Input{})});
    return inputs.back().tensor;
}

Tensor Graph::constant(Array value) {
    const auto array = std::make_shared<const Array>(std::move(value));
    const Tensor tensor = add(array->type, Shape(array->shape.begin(), array->shape.end()), Constant{array});
    tensor->value = array;
    return tensor;
}

Tensor Graph::map(const Shape &shape, const std::function<Formula(const std::vector<Dim> &)> &element) {
    const std::vector<Dim> indices = indices_over(shape);
    const Formula formula = element(indices);
    return add(formula.type(), shape, Map{indices, formula});
}

Tensor Graph::list(Type type, const std::vector<int64_t> &shape, const std::vector<Formula> &elements) {
    const Shape extents(shape.begin(), shape.end());
    return map(extents, [&](const std::vector<Dim> &at) {
        const Formula position = flat_position(extents, at);
        Formula chosen = elements.empty() ? literal(type, 0) : cast(type, elements.back());
        for (size_t i = elements.size(); i-- > 1;)
            chosen = select(equal(position, i - 1), cast(type, elements[i - 1]), chosen);
        return chosen;
    });
}

Tensor Graph::product(const Shape &shape, Product product,
                      const std::function<Formula(const Formula &sum, const std::vector<Dim> &)> &finish) {
    const Type input = product.input.type(), weights = product.weights.type();
    const bool bytes = input == Type::u8 && weights == Type::s8;
    invariant(bytes || (is_float(input) && input != Type::f16 && weights == input), "a product's types");
    invariant(product.input.rank() == int(shape.size()), "a product keeps its input's rank");
    invariant(product.weights.rank() == product.batch_axes + 2 + int(product.windows.size()), "a product's weights");
    const Type sum = bytes ? Type::s32 : input;
    if (!product.padding) product.padding = literal(input, 0);
    if (element_count(product.weights.shape()) == 0) {
        return map(shape, [&](const std::vector<Dim> &at) {
            return finish(product.bias ? product.bias(std::vector{at[product.channel_axis]}) : literal(sum, 0), at);
        });
    }
    const std::vector<Dim> indices = indices_over(shape);
    const Formula formula = finish(Formula(Operation{.op = Op::accumulator, .type = sum}), indices);
    return add(formula.type(), shape, Map{indices, formula, std::move(product)});
}

Tensor Graph::concat(const std::vector<Tensor> &parts, int axis) {
    Concat concat{{}, axis};
    Shape shape = parts.front().shape();
    shape[axis] = 0;
    for (const Tensor &part : parts) {
        shape[axis] = shape[axis] + part.shape()[axis];
        if (part.shape()[axis] != 0) concat.parts.push_back(part);
    }
    if (concat.parts.size() <= 1) return concat.parts.empty() ? parts.front() : concat.parts.front();
    return add(parts.front().type(), shape, std::move(concat));
}

Tensor Graph::routine(Type type, Shape shape, Routine routine) {
    return add(type, std::move(shape), std::move(routine));
}

Tensor Graph::loop(Loop loop) { return add(Type::boolean, {}, std::move(loop)); }

Tensor Graph::gathered(Shape shape, const Gathered &gathered) {
    return add(gathered.result.type(), std::move(shape), gathered);
}

Dim Graph::extent(Tensor count, const Dim &bound) {
    const Range range{0, std::min(bound.upper_bound(), max_elements), bound.typical()};
    Dim symbol = Dim::symbol(fmt::format("_extent{}", nodes_.size()), range);
    if (!symbol.constant()) add(Type::s32, {}, Extent{count, symbol, bound});
    return symbol;
}

void Graph::check(Tensor condition) {
    if (condition.scalar().number() != 1) add(Type::boolean, {}, Check{condition});
}

std::vector<Tensor> Graph::withhold_checks(const std::function<void()> &build) {
    const size_t first = nodes_.size();
    build();
    std::vector<Tensor> conditions;
    for (size_t id = first; id < nodes_.size(); id++) {
        const auto *check = std::get_if<Check>(&nodes_[id]->definition);
        if (!check) continue;
        conditions.push_back(check->condition);
        nodes_[id]->definition = Map{{}, literal(Type::boolean, true)}; // which nothing reads
    }
    return conditions;
}

void Graph::require_at_most(const Dim &a, const Dim &b, const std::string &message) {
    if (provably_at_most(a, b)) return;
    if (provably_at_most(b + 1, a)) throw Refusal(message);
    const Dim slack = b - a;
    // Of those that differ by a constant, only the tightest is kept.
    const auto known = std::ranges::find_if(requirements, [&](const Requirement &other) {
        return std::ranges::equal(varying_terms(slack), varying_terms(other.slack), is_same_term);
    });
    if (known == requirements.end())
        requirements.push_back({slack, message});
    else if ((slack - known->slack).upper_bound() < 0)
        *known = {slack, message};
}

void Graph::require_equal(const Dim &a, const Dim &b, const std::string &message) {
    require_at_most(a, b, message);
    require_at_most(b, a, message);
}

std::vector<Node *> Graph::live_nodes() const {
    std::vector<Tensor> roots;
    roots.reserve(outputs.size());
    for (const Port &output : outputs) roots.push_back(output.tensor);
    for (const auto &node : nodes_) {
        if (std::holds_alternative<Extent>(node->definition) || std::holds_alternative<Check>(node->definition)) {
            roots.emplace_back(node.get());
        }
    }
    return nodes_between({}, roots);
}

std::vector<Node *> Graph::nodes_between(const std::vector<Tensor> &given, const std::vector<Tensor> &results) const {
    std::vector<Node *> order;
    std::vector<bool> placed(nodes_.size());
    const auto place_in_order = [&](const std::vector<Node *> &roots) {
        order.clear();
        placed.assign(placed.size(), false);
        for (const Tensor &tensor : given) placed[tensor->id] = true;
        std::vector<std::pair<Node *, bool>> stack; // with whether its operands are placed
        for (size_t i = roots.size(); i-- > 0;) stack.emplace_back(roots[i], false);
        while (!stack.empty()) {
            const auto [node, ready] = stack.back();
            stack.pop_back();
            if (placed[node->id]) continue;
            if (ready) {
                placed[node->id] = true;
                order.push_back(node);
                continue;
            }
            stack.emplace_back(node, true);
            for (Node *operand : operands_of(*node)) stack.emplace_back(operand, false);
        }
    };
    std::vector<Node *> roots(results.size());
    std::ranges::transform(results, roots.begin(), &Tensor::node);
    place_in_order(roots);
    // Again in the order of creation, which has each Extent before the uses of its symbol.
    roots = order;
    std::ranges::sort(roots, {}, &Node::id);
    place_in_order(roots);
    return order;
}

std::vector<Node *> operands_of(const Node &node) {
    std::vector<Node *> operands;
    std::unordered_set<Node *> seen;
    const auto add = [&](Tensor tensor) {
        if (tensor && seen.insert(tensor.node()).second) operands.push_back(tensor.node());
    };
    const auto add_loads = [&](const Formula &formula) {
        visit(formula, [&](const Formula &part) { add(Tensor(part->tensor)); });
    };
    if (const auto *map = std::get_if<Map>(&node.definition)) {
        if (map->product) {
            for (const Tensor tensor : {map->product->input, map->product->weights, map->product->bias}) add(tensor);
            add_loads(map->product->padding);
        }
        add_loads(map->formula);
    } else if (const auto *concat = std::get_if<Concat>(&node.definition)) {
        std::ranges::for_each(concat->parts, add);
    } else if (const auto *routine = std::get_if<Routine>(&node.definition)) {
        std::ranges::for_each(routine->inputs, add);
    } else if (const auto *extent = std::get_if<Extent>(&node.definition)) {
        add(extent->count);
    } else if (const auto *check = std::get_if<Check>(&node.definition)) {
        add(check->condition);
    } else if (const auto *loop = std::get_if<Loop>(&node.definition)) {
        std::ranges::for_each(loop->results, add);
        std::ranges::for_each(loop->reads, add);
    } else if (const auto *gathered = std::get_if<Gathered>(&node.definition)) {
        add(gathered->loop);
    }
    return operands;
}

Tensor reshape(Graph &graph, Tensor x, const Shape &shape) {
    if (shape == x.shape()) return x;
    // Axes that both shapes begin or end with keep their indices, whatever the extents between them are.
    const Shape &from = x.shape();
    const auto head = std::ranges::mismatch(from, shape).in1 - from.begin();
    const auto tail =
        std::mismatch(from.rbegin(), from.rend() - head, shape.rbegin(), shape.rend() - head).first - from.rbegin();
    const auto middle = [&](const std::vector<Dim> &all) { return std::vector(all.begin() + head, all.end() - tail); };
    return graph.map(shape, [&](const std::vector<Dim> &at) {
        std::vector<Dim> indices = indices_at(middle(from), flat_position(middle(shape), middle(at)));
        indices.insert(indices.begin(), at.begin(), at.begin() + head);
        indices.insert(indices.end(), at.end() - tail, at.end());
        return x(indices);
    });
}

Formula Map::element_at(const Indices &at) const { return substitute(formula, indices, at); }

Formula element_or_padding(Tensor tensor, std::vector<Dim> at, const Formula &padding) {
    Formula inside = literal(Type::boolean, true);
    for (int axis = 0; axis < tensor.rank(); axis++) {
        const Dim last = tensor.shape()[axis] - 1;
        inside = inside & (Formula(at[axis]) >= 0) & (Formula(at[axis]) <= Formula(last));
        at[axis] = min(max(at[axis], 0), last);
    }
    return select(inside, tensor(at), padding ? padding : literal(tensor.type(), 0));
}

Tensor transpose(Graph &graph, Tensor x, const std::vector<int> &permutation) {
    if (std::ranges::is_sorted(permutation)) return x;
    Shape shape;
    for (const int axis : permutation) shape.push_back(x.shape()[axis]);
    return graph.map(shape, [&](const std::vector<Dim> &at) {
        std::vector<Dim> indices(at.size());
        for (size_t axis = 0; axis < at.size(); axis++) indices[permutation[axis]] = at[axis];
        return x(indices);
    });
}

} // namespace quench
