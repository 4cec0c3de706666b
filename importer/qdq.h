// Fuses QDQ patterns into the quantized operators, as nodes are lowered.
//
// Every node still gets its float result. Beside it we remember which float tensors are dequantized integers, and
// which can be had quantized straight from integers. A QuantizeLinear takes that way if there is one, and floats that
// nobody reads are never computed. So fusion depends neither on fan-out nor on function and subgraph boundaries.
#pragma once
#include "importer/operators/quantized_operators.h"
#include "importer/proto_node.h"

#include <unordered_map>
#include <unordered_set>

namespace quench {

class QdqFusion {
public:
    /// Lowers `node` with `op`, or on integers where docs/numerics.md says so.
    void lower(ProtoNode &node, const Operator &op);
    /// Of a node that has been lowered: why its result, if anything reads it, takes float arithmetic. Empty if it takes
    /// none.
    std::string why_float(const ProtoNode &node);

private:
    /// Makes a tensor's quantized form, for 8-bit parameters per tensor. Returns nothing if it cannot.
    using Quantizer = std::function<Tensor(const Quantization &)>;

    struct Fusable {
        Quantizer quantizer;
        bool is_product = false;                     ///< so a Relu or Clip after it fuses too
        int depth = 0;                               ///< the nodes between it and the integer operator
        std::optional<QuantizedProduct> matrix = {}; ///< of a 2-D MatMul, which a bias may still join
        std::vector<std::string> origins = {};
        /// By constant scale, type and zero point, so that equal QuantizeLinear nodes share their work.
        std::map<std::tuple<double, Type, double>, Tensor> results = {};
    };

    const Quantized *dequantized(Tensor x) const;
    /// Null unless `x` is dequantized from 8 bits, with parameters that vary along `axis` at most.
    const Quantized *bytes_behind(Tensor x, int axis = -1) const;
    Fusable *fusable(Tensor x);
    void offer(ProtoNode &node, Fusable way);
    Tensor quantized(Graph &graph, Tensor x, const Quantization &y);

    void lower_movement(ProtoNode &node, const Operator &op);
    void move_dequantize_down(ProtoNode &node, const Operator &op, const Quantized &x);

    /// These take a node that has been lowered as it stands.
    void fuse_quantize(ProtoNode &node);
    void fuse_concat(ProtoNode &node, const Operator &op);
    void fuse_clamp(ProtoNode &node);
    void fuse_unary(ProtoNode &node);
    void fuse_binary(ProtoNode &node);
    void fuse_bias(ProtoNode &node, Tensor matmul, Tensor bias);
    void fuse_product(ProtoNode &node);
    void offer_product(ProtoNode &node, const QuantizedProduct &product, Tensor bias, float beta);
    Tensor integer_bias(Graph &graph, const QuantizedProduct &product, Tensor bias) const;

    std::unordered_map<const Node *, Quantized> dequantized_;
    std::unordered_map<const Node *, ProtoNode> dequantizers_; ///< the DequantizeLinear nodes, by their outputs
    std::unordered_map<const Node *, Fusable> fusable_;
    std::unordered_set<const Node *> integer_products_; ///< their float results
};

} // namespace quench
