#include "importer/qdq.h"

#include "importer/operators/block_quantized.h"
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/shapes.h"
#include "importer/operators/windows.h"

#include <algorithm>
#include <utility>

namespace quench {
namespace {

/// How many nodes a QuantizeLinear moves up through. It bounds the recursion.
constexpr int max_depth = 16;

bool is_one_of(const OnnxNode &node, std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, node.op_type()) != names.end();
}

bool lets_quantize_move_up(const OnnxNode &node) {
    return is_one_of(node, {"MaxPool", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Slice"});
}

/// These commute with quantization only if the scale is positive, which constant ones are known to be.
bool compares_elements(const OnnxNode &node) {
    return is_one_of(node, {"MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin"});
}

/// Whether each element of each output is one of the first input's.
bool selects_elements(const OnnxNode &node) {
    if (is_one_of(node, {"Resize", "Upsample"})) {
        return node.text("mode", "nearest") == "nearest" &&
               node.text("coordinate_transformation_mode", "") != "tf_crop_and_resize";
    }
    if (compares_elements(node)) return !node.wants_output(1) && element_count(node.input(0).shape()) != 0;
    return lets_quantize_move_up(node) ||
           is_one_of(node, {"Flatten", "Gather", "Expand", "Tile", "DepthToSpace", "SpaceToDepth", "Split"});
}

ProtoNode lowered_with(ProtoNode node, const Operator &op, const std::vector<Tensor> &first_inputs) {
    for (size_t i = 0; i < first_inputs.size(); i++) node.replace_input(int(i), first_inputs[i]);
    op.lower(node);
    return node;
}

/// The bounds of a Relu or Clip node.
std::pair<Formula, Formula> clamp_bounds(const OnnxNode &node) {
    if (node.op_type() == "Relu") return {literal(Type::f32, 0), highest(Type::f32)};
    const auto bound = [&](int input, std::string_view attribute, const Formula &fallback) {
        return node.has(attribute) ? literal(Type::f32, node.real(attribute))
                                   : scalar_input(node, input, attribute, fallback);
    };
    return {bound(1, "min", lowest(Type::f32)), bound(2, "max", highest(Type::f32))};
}

/// The quantized pool has a formula of its own, so only a float AveragePool comes here.
void refuse_ambiguous_average(OnnxNode &node) {
    if (!node.integer("ceil_mode", 0) || !node.integer("count_include_pad", 0)) return;
    if (!Sliding(node, node.input(0)).may_overhang_dilated()) return;
    refuse("a dilated window overhangs the pads; ONNX does not say whether count_include_pad counts the overhang, and "
           "its reference and ONNX Runtime disagree; expected explicit pads in place of ceil_mode");
}

bool has_positive_scale(const Quantization &per_tensor) { return per_tensor.scale.scalar().number() > 0; }

bool is_plain_bytes(const Quantization &y) { return y.is_per_tensor() && is_byte(y.type()) && !y.narrow_bits; }

} // namespace

void QdqFusion::lower(ProtoNode &node, const Operator &op) {
    if (op.domain.empty() && selects_elements(node)) {
        lower_movement(node, op);
        return;
    }
    // This also makes the node's checks, which the fused forms rely on.
    op.lower(node);
    if (node.op_type() == "QuantizeLinear") {
        fuse_quantize(node);
    } else if (node.op_type() == "DequantizeLinear") {
        if (node.output(0).type() == Type::f32) dequantized_[node.output(0).node()] = dequantize_linear_operand(node);
        dequantizers_.try_emplace(node.output(0).node(), node);
    } else if (op.domain.empty()) {
        if (node.op_type() == "AveragePool" && !bytes_behind(node.input(0))) refuse_ambiguous_average(node);
        if (node.op_type() == "Concat") fuse_concat(node, op);
        if (is_one_of(node, {"Relu", "Clip"})) fuse_clamp(node);
        if (is_one_of(node, {"Sigmoid", "Softmax", "AveragePool", "GlobalAveragePool"})) fuse_unary(node);
        if (is_one_of(node, {"Add", "Mul"})) fuse_binary(node);
        if (is_one_of(node, {"Conv", "MatMul", "Gemm"})) fuse_product(node);
    }
}

std::string QdqFusion::why_float(const ProtoNode &node) {
    const Tensor x = node.optional_input(0), y = node.wants_output(0) ? node.output(0) : Tensor();
    if (!x || !y || x == y || !is_float(x.type()) || !is_float(y.type()) || dequantized(y)) return "";
    const bool only_moves =
        (selects_elements(node) && !compares_elements(node)) || is_one_of(node, {"Concat", "Cast", "Pad"});
    if (only_moves || is_one_of(node, {"DynamicQuantizeMatMul", "DynamicQuantizeLSTM"})) return "";
    const Fusable *way = fusable(y);
    if (is_one_of(node, {"Conv", "MatMul", "Gemm"})) {
        if (integer_products_.contains(y.node())) return "";
        if (!dequantized(x)) return "its first input is not quantized";
        if (!bytes_behind(x)) return "its first input is not 8-bit with one scale";
        return dequantized(node.input(1)) ? "its second input is not 8-bit with one scale for each output channel"
                                          : "its second input is not quantized";
    }
    if (way) return "its result is not quantized straight away, to a type and range that its integer form gives";
    const auto is_quantized = [&](Tensor input) { return input && dequantized(input); };
    bool has_quantized_input = false;
    for (int i = 0; i < node.input_count(); i++) has_quantized_input |= is_quantized(node.optional_input(i));
    return has_quantized_input ? "it has no integer form for these inputs" : "its inputs are not quantized";
}

const Quantized *QdqFusion::dequantized(Tensor x) const {
    const auto found = dequantized_.find(x.node());
    return found == dequantized_.end() ? nullptr : &found->second;
}

const Quantized *QdqFusion::bytes_behind(Tensor x, int axis) const {
    const Quantized *q = dequantized(x);
    if (!q || !is_byte(q->type())) return nullptr;
    if (axis < 0) return q->is_per_tensor() ? q : nullptr;
    for (const Tensor &parameter : {q->scale, q->zero}) {
        for (int other = 0; other < parameter.rank(); other++) {
            if (other != axis && parameter.shape()[other] != 1) return nullptr;
        }
    }
    return q;
}

QdqFusion::Fusable *QdqFusion::fusable(Tensor x) {
    const auto found = fusable_.find(x.node());
    return found == fusable_.end() || found->second.depth >= max_depth ? nullptr : &found->second;
}

void QdqFusion::offer(ProtoNode &node, Fusable way) {
    way.origins.insert(way.origins.end(), node.graph().origins.begin(), node.graph().origins.end());
    // A node that changes nothing may hand on its input, whose own way is then the one to keep.
    fusable_.try_emplace(node.output(0).node(), std::move(way));
}

Tensor QdqFusion::quantized(Graph &graph, Tensor x, const Quantization &y) {
    if (const Quantized *q = bytes_behind(x)) return requantize(graph, *q, y);
    Fusable *way = fusable(x);
    if (!way) return {};
    const auto scale = y.scale.scalar().number(), zero = y.zero.scalar().number();
    Tensor unshared;
    Tensor &result = scale && zero ? way->results[{*scale, y.type(), *zero}] : unshared;
    if (!result) {
        const std::vector<std::string> origins = std::exchange(graph.origins, way->origins);
        result = way->quantizer(y);
        graph.origins = origins;
    }
    return result;
}

void QdqFusion::fuse_quantize(ProtoNode &node) {
    const Quantization y = quantize_linear_parameters(node);
    if (!is_plain_bytes(y) || node.type("precision", Type::f32) != Type::f32) return;
    if (const Tensor result = quantized(node.graph(), node.input(0), y)) set_quantized_output(node, result, y);
}

void QdqFusion::lower_movement(ProtoNode &node, const Operator &op) {
    const Tensor x = node.input(0);
    const Quantized *q = dequantized(x);
    const bool commutes =
        q && (q->is_per_tensor() ? !compares_elements(node) || has_positive_scale(*q) : node.op_type() == "Transpose");
    if (commutes) {
        move_dequantize_down(node, op, *q);
        return;
    }
    if (const auto table = dequantizers_.find(x.node()); table != dequantizers_.end() && node.op_type() == "Gather") {
        node.set_output(0, converted(node.graph(), gather_then_dequantize(node, table->second), x.type()));
        return;
    }
    op.lower(node);
    for (int i = 0; i < node.output_count(); i++) {
        if (node.wants_output(i)) node.pass_on_quantization(x, node.output(i));
    }
    const Fusable *way = fusable(x);
    if (!way || !lets_quantize_move_up(node)) return;
    const auto quantizer = [this, node, op, x, &graph = node.graph()](const Quantization &y) {
        const Tensor bytes = !compares_elements(node) || has_positive_scale(y) ? quantized(graph, x, y) : Tensor();
        return bytes ? lowered_with(node, op, {bytes}).output(0) : Tensor();
    };
    offer(node, {quantizer, way->is_product, way->depth + 1});
}

void QdqFusion::move_dequantize_down(ProtoNode &node, const Operator &op, const Quantized &x) {
    const ProtoNode moved = lowered_with(node, op, {x.values});
    const auto moved_parameter = [&](Tensor p) { return p.rank() > 0 ? lowered_with(node, op, {p}).output(0) : p; };
    const Quantization parameters{moved_parameter(x.scale), moved_parameter(x.zero)};
    for (int i = 0; i < node.output_count(); i++) {
        if (!moved.output(i)) continue;
        const Quantized result{parameters, moved.output(i)};
        node.set_output(i, dequantize(node.graph(), result));
        dequantized_[node.output(i).node()] = result;
    }
}

void QdqFusion::fuse_concat(ProtoNode &node, const Operator &op) {
    const std::vector<Tensor> parts = all_inputs(node);
    if (std::ranges::none_of(parts, [&](Tensor part) { return bytes_behind(part) != nullptr; })) return;
    offer(node, {[this, node, op, parts, &graph = node.graph()](const Quantization &y) {
              std::vector<Tensor> bytes;
              for (const Tensor &part : parts) {
                  const Quantized *q = bytes_behind(part);
                  bytes.push_back(unsigned_form(graph, q ? requantize(graph, *q, y) : quantize(graph, part, y)));
              }
              return from_unsigned_form(graph, y.type(), lowered_with(node, op, bytes).output(0));
          }});
}

void QdqFusion::fuse_clamp(ProtoNode &node) {
    const Tensor x = node.input(0);
    const Fusable *way = fusable(x);
    if (!way) return;
    const auto quantizer = [this, x, bounds = clamp_bounds(node), is_product = way->is_product,
                            &graph = node.graph()](const Quantization &y) {
        const Formula low = quantize(bounds.first, y.scale.scalar(), y.zero.scalar());
        const Formula high = quantize(bounds.second, y.scale.scalar(), y.zero.scalar());
        if (low.number() == 0 && high.number() == 255) return quantized(graph, x, y);
        const Tensor bytes = is_product ? quantized(graph, x, y) : Tensor();
        if (!bytes) return bytes;
        const auto clamped = [&](const auto &at) { return clamp(unsigned_form(bytes(at)), low, high); };
        return from_unsigned_form(graph, y.type(), graph.map(bytes.shape(), clamped));
    };
    offer(node, {quantizer, way->is_product, way->depth + 1});
}

void QdqFusion::fuse_unary(ProtoNode &node) {
    const Quantized *operand = bytes_behind(node.input(0));
    if (!operand) return;
    offer(node, {[node, x = *operand](const Quantization &y) mutable {
              Graph &graph = node.graph();
              if (y.type() != x.type()) return Tensor();
              if (node.op_type() == "Sigmoid") return quantized_sigmoid(graph, x, y);
              if (node.op_type() == "AveragePool") return quantized_average_pool(node, x, y, Overhang::left_out);
              if (node.op_type() == "GlobalAveragePool") return quantized_global_average_pool(graph, x, y);
              return quantized_softmax(graph, x, node.integer("axis", node.opset() < 13 ? 1 : -1), node.opset(), y);
          }});
}

void QdqFusion::fuse_binary(ProtoNode &node) {
    const bool is_add = node.op_type() == "Add";
    const Quantized *a = bytes_behind(node.input(0)), *b = bytes_behind(node.input(1));
    if (a && b && a->type() == b->type()) {
        offer(node, {[a = *a, b = *b, is_add, &graph = node.graph()](const Quantization &y) {
                  return y.type() == a.type() ? (is_add ? quantized_add : quantized_mul)(graph, a, b, y) : Tensor();
              }});
    } else if (is_add) {
        fuse_bias(node, node.input(0), node.input(1));
        fuse_bias(node, node.input(1), node.input(0));
    }
}

void QdqFusion::fuse_bias(ProtoNode &node, Tensor matmul, Tensor bias) {
    const Fusable *way = fusable(matmul);
    if (!way || !way->matrix || bias.shape() != Shape{matmul.shape()[1]}) return;
    std::vector<std::string> &origins = node.graph().origins;
    origins.insert(origins.begin(), way->origins.begin(), way->origins.end());
    offer_product(node, *way->matrix, bias, 1);
}

void QdqFusion::fuse_product(ProtoNode &node) {
    const bool is_conv = node.op_type() == "Conv", is_gemm = node.op_type() == "Gemm";
    const int rank = node.input(1).rank();
    const int channel_axis = is_conv || node.integer("transB", 0) ? 0 : rank > 1 ? rank - 1 : -1;
    const Quantized *x = bytes_behind(node.input(0)), *w = bytes_behind(node.input(1), channel_axis);
    if (!x || !w) return;
    const QuantizedProduct product = is_conv   ? quantized_convolution(node, *x, *w)
                                     : is_gemm ? quantized_gemm(node, *x, *w)
                                               : quantized_matmul(node.graph(), *x, *w);
    const float beta = node.real("beta", 1);
    offer_product(node, product, beta == 0 ? Tensor() : node.optional_input(2), beta);
    if (!is_conv && !is_gemm && rank == 2 && x->values.rank() == 2) fusable(node.output(0))->matrix = product;
}

/// The float result comes from integer sums too, whether or not a QuantizeLinear follows.
void QdqFusion::offer_product(ProtoNode &node, const QuantizedProduct &product, Tensor bias, float beta) {
    Graph &graph = node.graph();
    const bool is_conv = !product.contraction.product.windows.empty();
    QuantizedProduct biased = product;
    if (bias && product.alpha == 1 && beta == 1) biased.bias = integer_bias(graph, product, bias);

    if (!bias || (biased.bias && dequantized(bias) && !is_conv)) {
        node.set_output(0, float_result(graph, biased));
    } else {
        const Tensor addend = is_conv ? convolution_bias(graph, product, bias)
                                      : elementwise(graph, bias, [&](const Formula &c) { return c * beta; });
        node.set_output(0, float_result(graph, product, addend));
    }
    integer_products_.insert(node.output(0).node());
    if (bias && !biased.bias) return;
    offer(node, {[biased, &graph](const Quantization &y) { return quantized_result(graph, biased, y); }, true});
}

/// The bias in steps of the sums' scale. Nothing if that is beyond int32, or the bias neither int32 nor constant.
Tensor QdqFusion::integer_bias(Graph &graph, const QuantizedProduct &product, Tensor bias) const {
    const Quantized *q = dequantized(bias);
    if (q ? q->type() != Type::s32 : !bias.is_constant()) return {};
    if (q) {
        bias = elementwise(graph, {q->values, q->zero, q->scale}, [](const auto &e) {
            return (cast(Type::f64, e[0]) - cast(Type::f64, e[1])) * cast(Type::f64, e[2]);
        });
    }
    if (!product.contraction.product.windows.empty()) bias = convolution_bias(graph, product, bias);
    const Tensor steps = elementwise(graph, {bias, sum_scale(graph, product)},
                                     [](const auto &e) { return apply(Op::round, {e[0] / cast(e[0].type(), e[1])}); });
    if (!steps.is_constant()) {
        // The bound leaves room for the sums in int64.
        return elementwise(graph, steps, [](const Formula &v) { return cast(Type::s64, clamp(v, -0x1p62, 0x1p62)); });
    }
    const auto fits = [](double value) { return value >= INT32_MIN && value <= INT32_MAX; };
    return std::ranges::all_of(steps.value().to<double>(), fits) ? converted(graph, steps, Type::s32) : Tensor();
}

} // namespace quench
