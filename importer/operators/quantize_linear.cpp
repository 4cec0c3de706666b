// Between floats and integers.
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/shapes.h"

namespace quench {
namespace {

void lower_quantize(OnnxNode &node) {
    Graph &graph = node.graph();
    const Quantization y = quantize_linear_parameters(node);
    const Type precision = node.type("precision", Type::f32);
    if (!is_float(precision)) refuse("precision is {}, expected a float type", name_of(precision));
    const Tensor steps = elementwise(graph, {node.input(0), y.scale, y.zero}, [&](const auto &e) {
        const Formula quotient = cast(precision, e[0]) / cast(precision, e[1]);
        return round_then_shift(widened(quotient), e[2], y.narrow_bits);
    });
    set_quantized_output(node, from_unsigned_form(graph, y.type(), steps), y);
}

void lower_dequantize(OnnxNode &node) {
    const Quantized x = dequantize_linear_operand(node);
    report_quantization(node, x.values, x);
    const Type type = node.type("output_dtype", node.input(1).type());
    if (!is_float(type)) refuse("output_dtype is {}, expected a float type", name_of(type));
    node.set_output(0, converted(node.graph(), dequantize(node.graph(), x), type));
}

void lower_dynamic_quantize(OnnxNode &node) {
    const Quantized y = quantize_dynamically(node.graph(), node.input(0));
    node.set_output(0, y.values);
    node.set_output(1, y.scale);
    node.set_output(2, y.zero);
}

constexpr std::string_view linear_notes = "Per tensor, axis or block; 2, 4, 8 and 16 bits; no float8 or float4";

const OperatorFamily family("Quantization", {{"QuantizeLinear", lower_quantize, linear_notes},
                                             {"QuantizeLinear", lower_quantize, linear_notes, microsoft},
                                             {"DequantizeLinear", lower_dequantize, linear_notes},
                                             {"DequantizeLinear", lower_dequantize, linear_notes, microsoft},
                                             {"DynamicQuantizeLinear", lower_dynamic_quantize}});

} // namespace
} // namespace quench
