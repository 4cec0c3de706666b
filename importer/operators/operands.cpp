#include "importer/operators/operands.h"

#include <algorithm>

namespace quench {

Tensor float_input(const OnnxNode &node, int i) {
    const Tensor x = node.input(i);
    if (!is_float(x.type())) refuse("input {} has type {}, expected a float type", i, name_of(x.type()));
    return x;
}

std::vector<Tensor> all_inputs(const OnnxNode &node) {
    std::vector<Tensor> inputs(node.input_count());
    for (int i = 0; i < node.input_count(); i++) inputs[i] = node.input(i);
    return inputs;
}

void require_type(Tensor x, Type type, std::string_view role) {
    if (x.type() != type) refuse("{} has type {}, expected {}", role, name_of(x.type()), name_of(type));
}

void require_rank(Tensor x, int rank, std::string_view role) {
    if (x.rank() != rank) refuse("{} has shape {}, expected rank {}", role, text_of(x.shape()), rank);
}

void require_rank_at_least(Tensor x, int rank, std::string_view role) {
    if (x.rank() < rank) refuse("{} has shape {}, expected rank {} or more", role, text_of(x.shape()), rank);
}

Formula only_element(Tensor x, std::string_view role) {
    if (element_count(x.shape()) != 1) refuse("{} has shape {}, expected one element", role, text_of(x.shape()));
    return x.scalar();
}

Formula scalar_input(const OnnxNode &node, int i, std::string_view role, const Formula &fallback) {
    const Tensor x = node.optional_input(i);
    return x ? cast(fallback.type(), only_element(x, role)) : fallback;
}

Dim dim_input(const OnnxNode &node, int i, std::string_view role) {
    only_element(node.input(i), role);
    return node.dims_input(i, role)[0];
}

double number_input(const OnnxNode &node, int i, std::string_view role) {
    only_element(node.input(i), role);
    return node.constant_input(i, role).to<double>()[0];
}

std::optional<std::vector<int64_t>> integers_argument(const OnnxNode &node, int i, std::string_view name) {
    if (!node.has(name) && !node.optional_input(i)) return {};
    const std::vector<Dim> dims = dims_argument(node, i, name);
    std::optional<std::vector<int64_t>> values = fixed_extents(dims);
    if (!values) refuse("{} is {}, expected constants; fix the free dimensions with --dim", name, text_of(dims));
    return values;
}

std::vector<Dim> dims_argument(const OnnxNode &node, int i, std::string_view name) {
    if (!node.has(name)) return node.dims_input(i, name);
    const std::vector<int64_t> values = node.integers(name);
    return {values.begin(), values.end()};
}

std::string choice_attribute(const OnnxNode &node, std::string_view name,
                             const std::vector<std::string_view> &choices) {
    std::string value = node.text(name, std::string(choices[0]));
    if (std::ranges::count(choices, value) == 0) {
        refuse("{} is '{}', expected one of {}", name, value, fmt::join(choices, ", "));
    }
    return value;
}

Tensor converted(Graph &graph, Tensor x, Type type) {
    if (x.type() == type) return x;
    return elementwise(graph, x, [&](const Formula &value) { return cast(type, value); });
}

Tensor working_input(OnnxNode &node, int i) {
    const Tensor x = float_input(node, i);
    return converted(node.graph(), x, working_type(x.type()));
}

int64_t positive_attribute(const OnnxNode &node, std::string_view name, std::optional<int64_t> fallback) {
    const int64_t value = node.integer(name, fallback);
    if (value < 1 || value > max_elements) refuse("{} is {}, expected 1 to {}", name, value, max_elements);
    return value;
}

Tensor shaped(Graph &graph, Tensor x, const Shape &shape, std::string_view role) {
    require_same_shape(graph, x.shape(), shape, role);
    return with_extents(graph, x, shape);
}

void lower_unary(OnnxNode &node, const std::function<Formula(const Formula &)> &function) {
    node.set_output(0, elementwise(node.graph(), node.input(0), [&](const Formula &x) {
                        const Formula y = function(widened(x));
                        return y.type() == Type::boolean ? y : cast(x.type(), y);
                    }));
}

void lower_float(OnnxNode &node, const std::function<Formula(const Formula &)> &function) {
    float_input(node, 0);
    lower_unary(node, function);
}

} // namespace quench
