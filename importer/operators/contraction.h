// Convolutions and matrix products as Products: their shapes and checks, whatever the element type.
#pragma once
#include "importer/lowering.h"

namespace quench {

struct Contraction {
    Product product;
    Shape shape;        ///< of the product
    Shape result_shape; ///< without the axes that a vector operand was given

    Dim channels() const { return shape[product.channel_axis]; }
    /// The extents that each sum runs over.
    Shape depth() const {
        return {product.weights.shape().begin() + product.batch_axes + 1, product.weights.shape().end()};
    }
    /// The indices of the weights' batch and output channel axes, for the product's element `at`.
    std::vector<Dim> weights_row(const std::vector<Dim> &at) const;
};

/// The weights' extents after the two channel axes. They must be fixed, and agree with the input and the attributes.
std::vector<int64_t> kernel_of(const OnnxNode &node, Tensor x, Tensor w);
int64_t group_count(const OnnxNode &node);
/// Checks that a bias is [channels].
Tensor channel_bias(Graph &graph, Tensor bias, const Dim &channels);
/// Refuses unless a bias or a parameter broadcasts to `shape` and leaves it as it is.
void require_broadcasts_to(Graph &graph, Tensor x, const Shape &shape, std::string_view role);

Contraction convolution(OnnxNode &node, Tensor x, Tensor w);
/// As numpy.matmul.
Contraction matrix_product(Graph &graph, Tensor a, Tensor b);
/// With the node's transA and transB. `b` is a matrix, and before opset 29 so is `a`.
Contraction gemm_product(OnnxNode &node, Tensor a, Tensor b);

using Finish = std::function<Formula(const Formula &sum, const std::vector<Dim> &at)>;

/// Whether packing the weights, or padding a single column to a vector, would cost more than the sums.
bool is_too_thin(const Contraction &contraction);

using SumTerm = std::function<Formula(const Formula &x, const Formula &w, const std::vector<Dim> &at)>;

/// The finished sums of a matrix product, in `result_shape`, without the Product primitive.
Tensor plain_sums(Graph &graph, const Contraction &contraction, const SumTerm &multiply, const Finish &finish);

/// The finished sums, in `result_shape`. The types are a Product's or, for a matrix product, any one type.
Tensor contract(Graph &graph, const Contraction &contraction, const Finish &finish);
/// As numpy.matmul, of operands of one type, plus an optional bias for each column.
Tensor matmul(Graph &graph, Tensor a, Tensor b, Tensor bias = {});

} // namespace quench
