// Reading and checking the scales and zero points among a node's inputs.
#pragma once
#include "importer/operators/quantization.h"

namespace quench {

/// In place of the position of an input that the operator lacks.
constexpr int no_input = std::numeric_limits<int>::max();

/// Where an operand's parts are among a node's inputs, and what to call it in messages.
struct OperandInputs {
    std::string_view role;
    int values, scale, zero;
};
/// Values, scale and zero point in a row, as most operators take them.
inline OperandInputs operand_at(int first, std::string_view role) { return {role, first, first + 1, first + 2}; }

/// A parameter of one element gets rank 0; others keep their shapes. An absent scale is 1. An absent zero point is 0,
/// of `type`. A constant scale must be finite and, unless `any_sign`, positive.
Quantization read_quantization(OnnxNode &node, const OperandInputs &inputs, Type type, bool any_sign = false);

/// An int8 or uint8 operand.
Quantized read_operand(OnnxNode &node, const OperandInputs &inputs);
Quantized read_per_tensor_operand(OnnxNode &node, const OperandInputs &inputs);
/// The scale and zero point of an 8-bit output, which is of `type` if it has no zero point.
Quantization read_output_quantization(OnnxNode &node, int first, Type type);

/// Has the library report constant per-tensor parameters, should `values` be a graph input or output.
void report_quantization(OnnxNode &node, Tensor values, const Quantization &parameters);
void set_quantized_output(OnnxNode &node, Tensor values, const Quantization &parameters);

/// Gives a parameter with a value for each of `count` positions the shape [count, 1 for each of `axes_after`...].
/// One of rank 0 stays so. `position` names what is counted, such as "output channel".
Tensor along_axis(Graph &graph, Tensor parameter, const Dim &count, int axes_after, std::string_view role,
                  std::string_view position);

/// The input and parameters of a DequantizeLinear node, and the parameters of a QuantizeLinear node.
Quantized dequantize_linear_operand(OnnxNode &node);
Quantization quantize_linear_parameters(OnnxNode &node);

} // namespace quench
