// The QLinear operators that work element by element.
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/quantized_operators.h"
#include "importer/operators/shapes.h"

namespace quench {
namespace {

/// f(q), read through its unsigned form.
Formula as_float(const Formula &q) { return cast(Type::f32, centered(q, literal(q.type(), 0))); }

Formula polynomial(const Formula &x, std::initializer_list<float> highest_first) {
    Formula value;
    for (const float coefficient : highest_first) {
        value = value ? fma(value, x, literal(Type::f32, coefficient)) : literal(Type::f32, coefficient);
    }
    return value;
}

/// The rational approximation of 1 / (1 + exp(-x)) that ONNX Runtime uses.
Formula logistic(const Formula &x) {
    const Formula v = clamp(x, -18, 18), u = v * v;
    const Formula p = polynomial(u, {4.37031012579801e-11F, 1.15627324459942e-07F, 6.08574864600143e-05F,
                                     8.51377133304701e-03F, 2.48287947061529e-01F});
    const Formula r = polynomial(u, {6.10247389755681e-13F, 5.76102136993427e-09F, 6.29106785017040e-06F,
                                     1.70198817374094e-03F, 1.16817656904453e-01F, 9.93151921023180e-01F});
    return max((p * v) / r + 0.5, 0);
}

/// 1 where ONNX Runtime exchanges the operands of QLinearAdd, else 0. It does if `a` is broadcast along the innermost
/// shared axis that has more than one element, or if there is no such axis.
Dim operands_swap(const Shape &a, const Shape &b, const Shape &result) {
    const auto exceeds_one = [](const Dim &extent) { return min(max(extent - 1, 0), 1); };
    const auto from_end = [](const Shape &shape, size_t i) { return shape.empty() ? 1 : shape[shape.size() - i]; };
    Dim swap = 1;
    for (size_t i = std::max<size_t>(std::min(a.size(), b.size()), 1); i > 0; i--) {
        const Dim extent = from_end(result, i), decides = exceeds_one(extent);
        const Dim is_broadcast = from_end(a, i) == extent ? 0 : 1 - exceeds_one(from_end(a, i));
        swap = decides * is_broadcast + (1 - decides) * swap;
    }
    return swap;
}

/// The sum in steps of `y`, with its zero point. Not symmetric in the operands.
Formula shifted_sum(const Formula &a, const Quantization &of_a, const Formula &b, const Quantization &of_b,
                    const Quantization &y) {
    const Formula ra = of_a.scale.scalar() / y.scale.scalar(), rb = of_b.scale.scalar() / y.scale.scalar();
    const Formula offset =
        as_float(y.zero.scalar()) - fma(ra, as_float(of_a.zero.scalar()), rb * as_float(of_b.zero.scalar()));
    return fma(as_float(a), ra, fma(as_float(b), rb, offset));
}

Tensor through_floats(Graph &graph, const Quantized &x, const Quantization &y,
                      const std::function<Formula(const Formula &)> &function) {
    return quantize(graph, elementwise(graph, dequantize(graph, x), function), y);
}

template <auto function> void lower_binary(OnnxNode &node) {
    const Quantized a = read_per_tensor_operand(node, operand_at(0, "A"));
    const Quantized b = read_per_tensor_operand(node, operand_at(3, "B"));
    const Quantization y = read_output_quantization(node, 6, a.type());
    set_quantized_output(node, function(node.graph(), a, b, y), y);
}

void lower_leaky_relu(OnnxNode &node) {
    const Quantized x = read_per_tensor_operand(node, operand_at(0, "input"));
    const Quantization y = read_output_quantization(node, 3, x.type());
    const float alpha = node.real("alpha", 0.01F);
    const auto leaky_relu = [&](const Formula &v) { return select(v >= 0, v, alpha * v); };
    set_quantized_output(node, through_floats(node.graph(), x, y, leaky_relu), y);
}

void lower_sigmoid(OnnxNode &node) {
    const Quantized x = read_per_tensor_operand(node, operand_at(0, "input"));
    const Quantization y = read_output_quantization(node, 3, x.type());
    set_quantized_output(node, quantized_sigmoid(node.graph(), x, y), y);
}

/// An operand in the unsigned form of the output's parameters.
Tensor converted_operand(OnnxNode &node, const OperandInputs &inputs, const Quantization &y) {
    return unsigned_form(node.graph(), requantize(node.graph(), read_per_tensor_operand(node, inputs), y));
}

void lower_concat(OnnxNode &node) {
    Graph &graph = node.graph();
    if (node.input_count() < 5 || node.input_count() % 3 != 2) {
        refuse("it has {} inputs, expected 2 and then 3 for each part", node.input_count());
    }
    const Quantization y = read_output_quantization(node, 0, node.input(2).type());
    std::vector<Tensor> parts;
    for (int i = 2; i < node.input_count(); i += 3) {
        parts.push_back(converted_operand(node, operand_at(i, fmt::format("part {}", parts.size())), y));
    }
    set_quantized_output(node, from_unsigned_form(graph, y.type(), concatenate(graph, parts, node.integer("axis"))), y);
}

void lower_where(OnnxNode &node) {
    const Tensor condition = node.input(0);
    require_type(condition, Type::boolean, "the condition");
    const Quantization y = read_output_quantization(node, 7, node.input(1).type());
    const Tensor a = converted_operand(node, operand_at(1, "X"), y), b = converted_operand(node, operand_at(4, "Y"), y);
    const Tensor chosen =
        elementwise(node.graph(), {condition, a, b}, [](const auto &e) { return select(e[0], e[1], e[2]); });
    set_quantized_output(node, from_unsigned_form(node.graph(), y.type(), chosen), y);
}

const OperatorFamily family("Quantized element-wise operators",
                            {{"QLinearAdd", lower_binary<quantized_add>, "", microsoft},
                             {"QLinearMul", lower_binary<quantized_mul>, "", microsoft},
                             {"QLinearLeakyRelu", lower_leaky_relu, "", microsoft},
                             {"QLinearSigmoid", lower_sigmoid, "", microsoft},
                             {"QLinearConcat", lower_concat, "", microsoft},
                             {"QLinearWhere", lower_where, "", microsoft}});

} // namespace

Tensor quantized_add(Graph &graph, const Quantized &a, const Quantized &b, const Quantization &y) {
    const Shape &a_shape = a.values.shape(), &b_shape = b.values.shape();
    const Formula swap = operands_swap(a_shape, b_shape, broadcast_shape(graph, {a_shape, b_shape}));
    const Tensor sum = elementwise(graph, {a.values, b.values}, [&](const auto &e) {
        return round_shifted(select(equal(swap, 1), shifted_sum(e[1], b, e[0], a, y), shifted_sum(e[0], a, e[1], b, y)),
                             y.type());
    });
    return from_unsigned_form(graph, y.type(), sum);
}

Tensor quantized_mul(Graph &graph, const Quantized &a, const Quantized &b, const Quantization &y) {
    const Formula multiplier = (a.scale.scalar() * b.scale.scalar()) / y.scale.scalar();
    const Tensor product = elementwise(graph, {a.values, b.values}, [&](const auto &e) {
        const Formula exact = centered(e[0], a.zero.scalar()) * centered(e[1], b.zero.scalar());
        return round_shifted(cast(Type::f32, exact) * multiplier + as_float(y.zero.scalar()), y.type());
    });
    return from_unsigned_form(graph, y.type(), product);
}

Tensor quantized_sigmoid(Graph &graph, const Quantized &x, const Quantization &y) {
    return through_floats(graph, x, y, logistic);
}

} // namespace quench
