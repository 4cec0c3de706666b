#include "importer/operators/contraction.h"

#include "importer/operators/operands.h"
#include "importer/operators/windows.h"

#include <fmt/ranges.h>

namespace quench {
namespace {

Shape batch_of(Tensor matrix) { return {matrix.shape().begin(), matrix.shape().end() - 2}; }

/// [batch..., K, N] as [batch..., N, K], with each batch extent either 1 or that of the result.
Tensor matrix_weights(Graph &graph, Tensor b, Shape batch, const Dim &depth) {
    const Shape own = batch_of(b);
    if (own.empty()) batch.clear();
    for (size_t i = 1; i <= batch.size(); i++) {
        if (i > own.size() || own[own.size() - i] == 1) batch[batch.size() - i] = 1;
    }
    const Shape stored = joined({batch, part_of(b.shape(), b.rank() - 2, b.rank())});
    return graph.map(joined({batch, {b.shape().back(), depth}}), [&](std::vector<Dim> at) {
        std::swap(at[batch.size()], at[batch.size() + 1]);
        return broadcast_element(b, stored, at);
    });
}

} // namespace

std::vector<Dim> Contraction::weights_row(const std::vector<Dim> &at) const {
    std::vector<Dim> row;
    row.reserve(product.batch_axes + 1);
    for (int axis = 0; axis < product.batch_axes; axis++) {
        row.push_back(product.weights.shape()[axis] == 1 ? 0 : at[axis]);
    }
    row.push_back(at[product.channel_axis]);
    return row;
}

std::vector<int64_t> kernel_of(const OnnxNode &node, Tensor x, Tensor w) {
    if (spatial_extents(x).size() > 3) refuse("the input has {} spatial axes, expected 1 to 3", x.rank() - 2);
    if (w.rank() != x.rank()) refuse("the weights have rank {}, expected {} like the input", w.rank(), x.rank());
    const auto kernel = fixed_extents(spatial_extents(w));
    if (!kernel) refuse("the weights have shape {}; fix the kernel's size with --dim", text_of(w.shape()));
    const std::vector<int64_t> stated = node.integers("kernel_shape", kernel);
    if (!stated.empty() && stated != *kernel)
        refuse("kernel_shape is {}, but that of the weights is {}", stated, *kernel);
    return *kernel;
}

int64_t group_count(const OnnxNode &node) { return positive_attribute(node, "group", 1); }

Tensor channel_bias(Graph &graph, Tensor bias, const Dim &channels) {
    return shaped(graph, bias, {channels}, "the bias");
}

void require_broadcasts_to(Graph &graph, Tensor x, const Shape &shape, std::string_view role) {
    const std::string message =
        fmt::format("{} has shape {}, expected one that broadcasts to {}", role, text_of(x.shape()), text_of(shape));
    if (x.rank() > std::ssize(shape)) throw Refusal(message);
    for (int axis = 0; axis < x.rank(); axis++) {
        const Dim &extent = x.shape()[axis], &target = shape[shape.size() - x.rank() + axis];
        if (extent == 1) continue;
        graph.require_equal(extent.constant() ? extent : broadcast_shape(graph, {{extent}, {target}})[0], target,
                            message);
    }
}

Contraction convolution(OnnxNode &node, Tensor x, Tensor w) {
    Graph &graph = node.graph();
    const Sliding sliding(node, x, kernel_of(node, x, w), Sliding::Kind::convolution);
    const int64_t groups = group_count(node);
    if (groups > 1 && !(fixed_extents(w.shape()) && mod(w.shape()[0], groups) == 0)) {
        refuse("the weights have shape {}, expected a fixed one with a multiple of {} output channels",
               text_of(w.shape()), groups);
    }
    Shape input_shape = x.shape();
    input_shape[1] = w.shape()[1] * groups;
    graph.require_equal(x.shape()[1], input_shape[1],
                        fmt::format("the input has {} channels, expected {} for weights of shape {} and group {}",
                                    x.shape()[1].text(), input_shape[1].text(), text_of(w.shape()), groups));
    const Shape shape = sliding.output_shape(w.shape()[0]);
    return {
        {.input = with_extents(graph, x, input_shape), .weights = w, .windows = sliding.windows(), .groups = groups},
        shape,
        shape};
}

Contraction matrix_product(Graph &graph, Tensor a, Tensor b) {
    const std::string message =
        fmt::format("shapes {} and {} cannot be multiplied", text_of(a.shape()), text_of(b.shape()));
    if (a.rank() == 0 || b.rank() == 0) throw Refusal(message);
    const bool is_row = a.rank() == 1, is_column = b.rank() == 1;
    if (is_row) a = reshape(graph, a, {1, a.shape()[0]});
    if (is_column) b = reshape(graph, b, {b.shape()[0], 1});
    const Dim rows = a.shape()[a.rank() - 2], columns = b.shape().back();
    const Dim depth = a.shape().back().constant() ? a.shape().back() : b.shape()[b.rank() - 2];
    graph.require_equal(a.shape().back(), b.shape()[b.rank() - 2], message);

    const Shape batch = broadcast_shape(graph, {batch_of(a), batch_of(b)});
    const Shape input_shape = joined({batch, {rows, depth}}), stored = joined({batch, {rows, a.shape().back()}});
    const Tensor input = a.shape() == input_shape
                             ? a
                             : graph.map(input_shape, [&](const auto &at) { return broadcast_element(a, stored, at); });
    const Tensor weights = matrix_weights(graph, b, batch, depth);

    Shape result_shape = batch;
    if (!is_row) result_shape.push_back(rows);
    if (!is_column) result_shape.push_back(columns);
    return {{.input = input, .weights = weights, .channel_axis = input.rank() - 1, .batch_axes = weights.rank() - 2},
            joined({batch, {rows, columns}}),
            result_shape};
}

Contraction gemm_product(OnnxNode &node, Tensor a, Tensor b) {
    const bool takes_any_rank = node.opset() >= 29;
    if ((a.rank() != 2 && !takes_any_rank) || b.rank() != 2) {
        refuse("the operands have shapes {} and {}, expected two matrices", text_of(a.shape()), text_of(b.shape()));
    }
    const auto oriented = [&](Tensor x, std::string_view attribute) {
        return node.integer(attribute, 0) && x.rank() > 1 ? move_axis(node.graph(), x, x.rank() - 1, x.rank() - 2) : x;
    };
    return matrix_product(node.graph(), oriented(a, "transA"), oriented(b, "transB"));
}

bool is_too_thin(const Contraction &contraction) {
    const Product &product = contraction.product;
    if (!product.windows.empty() || contraction.depth()[0].typical() < 16) return false;
    const Shape rows(contraction.shape.begin() + product.batch_axes, contraction.shape.end() - 1);
    const bool shares_weights =
        product.batch_axes > 0 && !std::equal(contraction.shape.begin(), contraction.shape.begin() + product.batch_axes,
                                              product.weights.shape().begin());
    // The rows of a lone matrix may be a batch, whose typical 1 says little.
    const bool is_one_row = product.batch_axes > 0 ? element_count(rows).typical() == 1 : element_count(rows) == 1;
    return (contraction.channels() == 1 && is_float(product.input.type())) ||
           (!product.weights.is_constant() && !shares_weights && is_one_row);
}

Tensor plain_sums(Graph &graph, const Contraction &contraction, const SumTerm &multiply, const Finish &finish) {
    const Product &product = contraction.product;
    const Tensor sums = graph.map(contraction.shape, [&](const std::vector<Dim> &at) {
        const Formula sum = reduce(Op::sum, contraction.depth(), [&](const std::vector<Dim> &k) {
            return multiply(product.input(with_axis(at, product.channel_axis, k[0])),
                            product.weights(joined({contraction.weights_row(at), k})), at);
        });
        return finish(product.bias ? sum + product.bias(std::vector{at[product.channel_axis]}) : sum, at);
    });
    return reshape(graph, sums, contraction.result_shape);
}

Tensor contract(Graph &graph, const Contraction &contraction, const Finish &finish) {
    const Product &product = contraction.product;
    const Type type = product.input.type();
    if (type == Type::u8 || (is_float(type) && type != Type::f16 && !is_too_thin(contraction)))
        return reshape(graph, graph.product(contraction.shape, product, finish), contraction.result_shape);
    invariant(product.windows.empty(), "a convolution has a product's types");
    const auto multiply = [&](const Formula &x, const Formula &w, const auto &) { return x * cast(type, w); };
    return plain_sums(graph, contraction, multiply, finish);
}

Tensor matmul(Graph &graph, Tensor a, Tensor b, Tensor bias) {
    const Contraction contraction = matrix_product(graph, a, b);
    if (bias) bias = channel_bias(graph, converted(graph, bias, a.type()), contraction.channels());
    return contract(graph, contraction,
                    [&](const Formula &sum, const auto &at) { return bias ? sum + bias(Shape{at.back()}) : sum; });
}

} // namespace quench
