// QLinearSoftmax, by ONNX Runtime's table of exponentials.
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/quantized_operators.h"
#include "importer/operators/reductions.h"
#include "importer/operators/shapes.h"

namespace quench {
namespace {

/// exp(-d * scale) for each distance d from a row's maximum, from 255 down, times the largest factor that keeps a row's
/// sum finite.
Tensor exponentials(Graph &graph, const Formula &scale, const Dim &row_length) {
    const Formula largest_term = std::numeric_limits<float>::max() / cast(Type::f32, max(row_length, 1));
    // Rounding the float64 logarithm gives the same float32 on every target.
    const Formula headroom = cast(Type::f32, apply(Op::log, {cast(Type::f64, largest_term)}));
    const Formula step = cast(Type::f64, scale), shift = (cast(Type::f64, headroom) - 5) / step;
    return graph.map({256}, [&](const auto &at) {
        return cast(Type::f32, apply(Op::exp, {(shift - cast(Type::f64, 255 - at[0])) * step}));
    });
}

/// The steps of the output in a probability of 1: 1 / scale, made whole if it misses by rounding alone.
Formula steps_in_one(const Formula &scale) {
    const Formula steps = 1 / scale, whole = apply(Op::round, {steps});
    return select(apply(Op::abs, {steps - whole}) <= steps * 0x1p-20, whole, steps);
}

/// A float that rounds to the same small integer as term * steps / sum does in float64. An estimate finds the nearest
/// tie, and the exact residual tells the side. As a sum exceeds 2^88, a residual that is not 0 exceeds 1.
Formula beside_tie(const Formula &term, const Formula &steps, const Formula &sum) {
    constexpr float against_overflow = 0x1p-32F;
    // Adding this rounds to a whole number, less a half. Below a quarter it gives 0, which serves as well.
    const Formula shift = literal(Type::f32, 0x1p23 - 0.5);
    const Formula tie = fma(term, steps / sum, shift) - shift, factor = steps * against_overflow;
    const Formula product = term * factor;
    const Formula residual = fma(tie, sum * -against_overflow, product) + fma(term, factor, -product);
    return tie + clamp(residual, -0.25, 0.25);
}

void lower_softmax(OnnxNode &node) {
    const Quantized x = read_per_tensor_operand(node, operand_at(0, "input"));
    const Quantization y = read_output_quantization(node, 3, x.type());
    set_quantized_output(node, quantized_softmax(node.graph(), x, node.integer("axis", -1), node.integer("opset"), y),
                         y);
}

const OperatorFamily family("Quantized softmax", {{"QLinearSoftmax", lower_softmax, "", microsoft}});

} // namespace

Tensor quantized_softmax(Graph &graph, const Quantized &x, int64_t axis, int64_t opset, const Quantization &y) {
    const Tensor values = unsigned_form(graph, x.values);
    const int first = resolve_axis(axis, values.rank()), last = opset >= 13 ? first + 1 : values.rank();
    const Tensor table = exponentials(graph, x.scale.scalar(), element_count(part_of(values.shape(), first, last)));
    const Tensor peak = reduced(graph, Op::maximum, values, axis_range(first, last));
    const Tensor terms = elementwise(graph, {values, peak}, [&](const auto &e) {
        return table(Indices{cast(Type::s32, e[0]) + (255 - cast(Type::s32, e[1]))});
    });
    const Tensor sum = reduced(graph, Op::ordered_sum, terms, axis_range(first, last));
    const Formula steps = steps_in_one(y.scale.scalar());
    const Tensor result = elementwise(graph, {terms, sum}, [&](const auto &e) {
        return round_then_shift(beside_tie(e[0], steps, e[1]), y.zero.scalar());
    });
    return from_unsigned_form(graph, y.type(), result);
}

} // namespace quench
