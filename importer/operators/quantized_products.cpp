// Convolutions and matrix products of 8-bit integers.
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/quantized_operators.h"
#include "importer/operators/shapes.h"

#include <utility>

namespace quench {
namespace {

/// Applies `align` to the scale and the zero point, with a name for each.
Quantized aligned(Quantized x, std::string_view role, const std::function<Tensor(Tensor, const std::string &)> &align) {
    x.scale = align(x.scale, fmt::format("{} scale", role));
    x.zero = align(x.zero, fmt::format("{} zero point", role));
    return x;
}

/// Parameters are a list along the rows or columns, or have the operand's shape with the summed axis set to 1.
Quantized matrix_operand(Graph &graph, const Quantized &x, const Shape &product_shape, bool is_left) {
    const size_t rank = product_shape.size();
    return aligned(x, is_left ? "input" : "weight", [&](Tensor parameter, const std::string &role) {
        if (parameter.rank() <= 1) {
            return is_left ? along_axis(graph, parameter, product_shape[rank - 2], 1, role, "row")
                           : along_axis(graph, parameter, product_shape[rank - 1], 0, role, "column");
        }
        Shape shape = x.values.shape();
        shape[is_left || shape.size() == 1 ? shape.size() - 1 : shape.size() - 2] = 1;
        require_broadcasts_to(graph, parameter, shape, role);
        return parameter;
    });
}

Tensor typed_input(OnnxNode &node, int i, Type type, std::string_view role) {
    const Tensor x = node.optional_input(i);
    if (x) require_type(x, type, role);
    return x;
}

void lower_qlinear_conv(OnnxNode &node) {
    Graph &graph = node.graph();
    const bool is_channels_last = node.integer("channels_last", 0) != 0;
    Quantized x = read_per_tensor_operand(node, operand_at(0, "input"));
    if (is_channels_last && x.values.rank() > 2) x.values = move_axis(graph, x.values, x.values.rank() - 1, 1);
    QuantizedProduct conv = quantized_convolution(node, x, read_operand(node, operand_at(3, "weight")));
    const Quantization y = read_output_quantization(node, 6, x.type());
    if (const Tensor bias = typed_input(node, 8, Type::s32, "the bias"))
        conv.bias = convolution_bias(graph, conv, bias);
    const Tensor result = quantized_result(graph, conv, y);
    set_quantized_output(node, is_channels_last ? move_axis(graph, result, 1, result.rank() - 1) : result, y);
}

void lower_conv_integer(OnnxNode &node) {
    const Quantized x = read_per_tensor_operand(node, {"input", 0, no_input, 2});
    const Quantized w = read_operand(node, {"weight", 1, no_input, 3});
    node.set_output(0, wrapped_sums(node.graph(), quantized_convolution(node, x, w)));
}

void lower_qlinear_matmul(OnnxNode &node) {
    const Quantized a = read_operand(node, operand_at(0, "input")), b = read_operand(node, operand_at(3, "weight"));
    const Quantization y = read_output_quantization(node, 6, a.type());
    set_quantized_output(node, quantized_result(node.graph(), quantized_matmul(node.graph(), a, b), y), y);
}

void lower_matmul_integer(OnnxNode &node) {
    const Quantized a = read_operand(node, {"input", 0, no_input, 2}),
                    b = read_operand(node, {"weight", 1, no_input, 3});
    node.set_output(0, wrapped_sums(node.graph(), quantized_matmul(node.graph(), a, b)));
}

void lower_qgemm(OnnxNode &node) {
    Graph &graph = node.graph();
    const Quantized a = read_per_tensor_operand(node, operand_at(0, "input"));
    QuantizedProduct gemm = quantized_gemm(node, a, read_operand(node, operand_at(3, "weight")));
    gemm.bias = typed_input(node, 6, Type::s32, "C");
    if (gemm.bias) require_broadcasts_to(graph, gemm.bias, gemm.contraction.shape, "C");
    if (node.optional_input(7) || node.optional_input(8)) {
        const Quantization y = read_output_quantization(node, 7, a.type());
        set_quantized_output(node, quantized_result(graph, gemm, y), y);
    } else {
        node.set_output(0, float_result(graph, gemm));
    }
}

/// A scale for each row, or a list of scales for a batched `b`, is applied after the other, as ONNX Runtime does.
Tensor matmul_to_float(OnnxNode &node, const Quantized &a, const Quantized &b, int bias_input) {
    Graph &graph = node.graph();
    QuantizedProduct matmul = quantized_matmul(graph, a, b);
    std::vector<Tensor> late_scales;
    const auto defer = [&](Tensor &scale) {
        late_scales.push_back(std::exchange(scale, filled(graph, {}, literal(Type::f32, 1))));
    };
    if (a.scale.rank() > 0) defer(matmul.input.scale);
    if (b.scale.rank() == 1 && b.values.rank() > 2) defer(matmul.weights.scale);
    const Tensor bias = typed_input(node, bias_input, Type::f32, "the bias");
    if (bias) require_broadcasts_to(graph, bias, matmul.contraction.shape, "the bias");
    return float_result(graph, matmul, bias, late_scales);
}

void lower_matmul_integer_to_float(OnnxNode &node) {
    typed_input(node, 2, Type::f32, "input scale");
    Quantized a = read_operand(node, {"input", 0, 2, 4}), b = read_operand(node, {"weight", 1, 3, 5});
    // The node stands for two multiplications, so the scale for each column may come first.
    if (b.scale.rank() == 0 && a.scale.rank() > 0 && a.scale.shape().back() != 1) std::swap(a.scale, b.scale);
    node.set_output(0, matmul_to_float(node, a, b, 6));
}

void lower_dynamic_quantize_matmul(OnnxNode &node) {
    typed_input(node, 0, Type::f32, "the input");
    const Quantized a = quantize_dynamically(node.graph(), node.input(0));
    node.set_output(0, matmul_to_float(node, a, read_operand(node, operand_at(1, "weight")), 4));
}

constexpr std::string_view conv_notes = "1 to 3 spatial axes; weight parameters per tensor or output channel";
constexpr std::string_view matmul_notes = "Parameters per tensor, row or column";

const OperatorFamily family("Quantized convolutions and matrix products",
                            {{"QLinearConv", lower_qlinear_conv, conv_notes},
                             {"QLinearConv", lower_qlinear_conv, "Adds `channels_last`", microsoft},
                             {"ConvInteger", lower_conv_integer, conv_notes},
                             {"QLinearMatMul", lower_qlinear_matmul, matmul_notes},
                             {"MatMulInteger", lower_matmul_integer, matmul_notes},
                             {"QGemm", lower_qgemm, "Weight parameters per tensor or column", microsoft},
                             {"MatMulIntegerToFloat", lower_matmul_integer_to_float,
                              "float32 only. One scale may be per column, but not both", microsoft},
                             {"DynamicQuantizeMatMul", lower_dynamic_quantize_matmul, "", microsoft}});

} // namespace

QuantizedProduct quantized_convolution(OnnxNode &node, const Quantized &x, const Quantized &w) {
    const Contraction conv = convolution(node, x.values, w.values);
    return {conv, x, aligned(w, "weight", [&](Tensor parameter, const std::string &role) {
                return along_axis(node.graph(), parameter, conv.channels(), w.values.rank() - 2, role,
                                  "output channel");
            })};
}

QuantizedProduct quantized_matmul(Graph &graph, const Quantized &a, const Quantized &b) {
    const Contraction matmul = matrix_product(graph, a.values, b.values);
    return {matmul, matrix_operand(graph, a, matmul.shape, true), matrix_operand(graph, b, matmul.shape, false)};
}

QuantizedProduct quantized_gemm(OnnxNode &node, const Quantized &a, const Quantized &b) {
    const Contraction gemm = gemm_product(node, a.values, b.values);
    const Quantized weights = aligned(b, "weight", [&](Tensor parameter, const std::string &role) {
        return along_axis(node.graph(), parameter, gemm.channels(), 0, role, "column");
    });
    return {gemm, a, weights, {}, node.real("alpha", 1)};
}

Tensor convolution_bias(Graph &graph, const QuantizedProduct &convolution, Tensor bias) {
    const Dim channels = convolution.contraction.channels();
    const int spatial_axes = int(convolution.contraction.shape.size()) - 2;
    return along_axis(graph, channel_bias(graph, bias, channels), channels, spatial_axes, "the bias", "output channel");
}

Tensor sum_scale(Graph &graph, const QuantizedProduct &product) {
    return elementwise(graph, {product.input.scale, product.weights.scale},
                       [&](const auto &e) { return (product.alpha == 1 ? e[0] : product.alpha * e[0]) * e[1]; });
}

Tensor quantized_result(Graph &graph, const QuantizedProduct &product, const Quantization &y) {
    const Tensor multiplier =
        elementwise(graph, {sum_scale(graph, product), y.scale}, [](const auto &e) { return e[0] / e[1]; });
    const Tensor result = exact_sums(graph, product, [&](const Formula &sum, const auto &at) {
        return round_then_shift(cast(Type::f32, sum) * broadcast_element(multiplier, product.contraction.shape, at),
                                y.zero.scalar());
    });
    return from_unsigned_form(graph, y.type(), result);
}

Tensor float_result(Graph &graph, const QuantizedProduct &product, Tensor bias,
                    const std::vector<Tensor> &late_scales) {
    const Tensor scale = sum_scale(graph, product);
    return exact_sums(graph, product, [&](const Formula &sum, const auto &at) {
        const auto element = [&](Tensor x) { return broadcast_element(x, product.contraction.shape, at); };
        Formula result = cast(Type::f32, sum) * element(scale);
        for (const Tensor &late : late_scales) result = result * element(late);
        return bias ? result + element(bias) : result;
    });
}

} // namespace quench
