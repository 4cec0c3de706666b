// Comparisons, logic, bits and casts.
#include "importer/operators/functions.h"
#include "importer/operators/operands.h"

namespace quench {
namespace {

using Operands = std::vector<Formula>;

template <Op op, bool swapped = false> void lower_binary(OnnxNode &node) {
    if (node.has("axis")) refuse("broadcasting along an axis is not supported, expected opset 7 or later");
    node.set_output(0, elementwise(node.graph(), all_inputs(node),
                                   [](const Operands &x) { return swapped ? apply(op, {x[1], x[0]}) : apply(op, x); }));
}

void lower_not(OnnxNode &node) { lower_unary(node, logical_not); }

void lower_bitwise_not(OnnxNode &node) {
    lower_unary(node, [](const Formula &x) { return is_signed(x.type()) ? x ^ -1 : x ^ highest(x.type()); });
}

void lower_bit_shift(OnnxNode &node) {
    const bool left = choice_attribute(node, "direction", {"LEFT", "RIGHT"}) == "LEFT";
    const std::vector<Tensor> inputs = all_inputs(node);
    const Type type = inputs[0].type();
    const Formula most = literal(type, size_of(type) * 8 - 1);
    node.set_output(0, elementwise(node.graph(), inputs, [&](const Operands &x) {
                        const Formula in_range = (x[1] >= 0) & (x[1] <= most);
                        const Formula shifted =
                            apply(left ? Op::shift_left : Op::shift_right, {x[0], select(in_range, x[1], most)});
                        return !left && is_signed(type) ? shifted : select(in_range, shifted, zero_like(shifted));
                    }));
}

void lower_is_nan(OnnxNode &node) { lower_float(node, is_nan); }

void lower_is_inf(OnnxNode &node) {
    const bool positive = node.integer("detect_positive", 1) != 0, negative = node.integer("detect_negative", 1) != 0;
    lower_float(node, [&](const Formula &x) {
        return (equal(x, highest(x.type())) & positive) | (equal(x, lowest(x.type())) & negative);
    });
}

void lower_where(OnnxNode &node) {
    node.set_output(
        0, elementwise(node.graph(), all_inputs(node), [](const Operands &x) { return select(x[0], x[1], x[2]); }));
}

void lower_cast(OnnxNode &node) { node.set_output(0, converted(node.graph(), node.input(0), node.type("to"))); }

void lower_cast_like(OnnxNode &node) {
    node.set_output(0, converted(node.graph(), node.input(0), node.input(1).type()));
}

void lower_bit_cast(OnnxNode &node) {
    const Tensor x = node.input(0);
    const Type to = node.type("to");
    if (size_of(to) != size_of(x.type())) {
        refuse("cannot reinterpret {} as {}, expected types of one size", name_of(x.type()), name_of(to));
    }
    // Between integers of one size a cast keeps the bits.
    if (is_float(to) == is_float(x.type())) return node.set_output(0, converted(node.graph(), x, to));
    node.set_output(0,
                    node.graph().routine(to, x.shape(), {"reinterpret", {x}, {element_count(x.shape()), size_of(to)}}));
}

const OperatorFamily family("Comparisons, logic and casts",
                            {
                                {"And", lower_binary<Op::bit_and>},
                                {"BitCast", lower_bit_cast},
                                {"BitShift", lower_bit_shift},
                                {"BitwiseAnd", lower_binary<Op::bit_and>},
                                {"BitwiseNot", lower_bitwise_not},
                                {"BitwiseOr", lower_binary<Op::bit_or>},
                                {"BitwiseXor", lower_binary<Op::bit_xor>},
                                {"Cast", lower_cast, "From float to integer saturates, and NaN gives 0"},
                                {"CastLike", lower_cast_like, "As Cast"},
                                {"Equal", lower_binary<Op::equal>},
                                {"Greater", lower_binary<Op::less, true>},
                                {"GreaterOrEqual", lower_binary<Op::less_equal, true>},
                                {"IsInf", lower_is_inf},
                                {"IsNaN", lower_is_nan},
                                {"Less", lower_binary<Op::less>},
                                {"LessOrEqual", lower_binary<Op::less_equal>},
                                {"Not", lower_not},
                                {"Or", lower_binary<Op::bit_or>},
                                {"Where", lower_where},
                                {"Xor", lower_binary<Op::bit_xor>},
                            });

} // namespace
} // namespace quench
