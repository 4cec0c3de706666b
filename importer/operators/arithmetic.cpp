// Element-wise arithmetic and mathematical functions.
#include "importer/operators/functions.h"
#include "importer/operators/operands.h"

namespace quench {
namespace {

using Operands = std::vector<Formula>;

/// Combines all the inputs from left to right.
Tensor combined(OnnxNode &node, const std::function<Formula(const Formula &, const Formula &)> &combine) {
    if (node.has("axis")) refuse("broadcasting along an axis is not supported, expected opset 7 or later");
    const std::vector<Tensor> inputs = all_inputs(node);
    Tensor result = inputs[0];
    for (size_t i = 1; i < inputs.size(); i++) {
        result = elementwise(node.graph(), {result, inputs[i]}, [&](const Operands &x) { return combine(x[0], x[1]); });
    }
    return result;
}

template <Op op> void lower_combination(OnnxNode &node) {
    node.set_output(0, combined(node, [](const Formula &a, const Formula &b) { return apply(op, {a, b}); }));
}

/// A NaN on either side gives NaN.
template <Op op> void lower_extreme(OnnxNode &node) {
    node.set_output(0, combined(node, [](const Formula &a, const Formula &b) {
                        const Formula extreme = apply(op, {a, b});
                        return is_float(a.type()) ? select(is_nan(a), a, extreme) : extreme;
                    }));
}

void lower_mean(OnnxNode &node) {
    const Tensor sum = combined(node, [](const Formula &a, const Formula &b) { return a + b; });
    node.set_output(0, elementwise(node.graph(), sum, [&](const Formula &x) { return x / node.input_count(); }));
}

/// The remainder that has the sign of the divisor.
Formula floored_remainder(const Formula &a, const Formula &b) {
    Formula rest = a % b;
    if (!is_signed(a.type())) return rest;
    Formula floored = select(((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0)), rest + b, rest);
    if (!is_float(a.type())) return floored;
    return select(equal(rest, 0), select(b < 0, literal(a.type(), -0.0), zero_like(a)), floored);
}

void lower_mod(OnnxNode &node) {
    if (node.integer("fmod", 0) != 0) return lower_combination<Op::remainder>(node);
    node.set_output(0, combined(node, floored_remainder));
}

void lower_pow(OnnxNode &node) {
    const Tensor base = node.input(0), exponent = node.input(1);
    const Type type = is_float(base.type()) ? working_type(base.type()) : Type::f64;
    const bool is_fixed = exponent.is_constant() && element_count(exponent.shape()) == 1;
    node.set_output(0, elementwise(node.graph(), {base, exponent}, [&](const Operands &x) {
                        const Formula value = cast(type, x[0]);
                        return cast(base.type(), is_fixed ? power(value, exponent.value().to<double>()[0])
                                                          : apply(Op::pow, {value, cast(type, x[1])}));
                    }));
}

template <Op op> void lower_function(OnnxNode &node) {
    lower_float(node, [](const Formula &x) { return apply(op, {x}); });
}

void lower_abs(OnnxNode &node) { lower_unary(node, abs_of); }

void lower_neg(OnnxNode &node) {
    lower_unary(node, [](const Formula &x) { return -x; });
}

void lower_sign(OnnxNode &node) {
    lower_unary(node, [](const Formula &x) {
        const Formula one = literal(x.type(), 1);
        return select(x > 0, one, is_signed(x.type()) ? select(x < 0, -one, x) : x);
    });
}

void lower_reciprocal(OnnxNode &node) {
    lower_float(node, [](const Formula &x) { return 1 / x; });
}

void lower_log1p(OnnxNode &node) { lower_float(node, log1p_of); }

void lower_expm1(OnnxNode &node) {
    lower_float(node, [](const Formula &x) {
        const Formula t = tanh_of(x * 0.5);
        return select(abs_of(x) < 0.5, 2 * t / (1 - t), exp_of(x) - 1);
    });
}

const OperatorFamily family("Arithmetic", {
                                              {"Abs", lower_abs},
                                              {"Acos", lower_function<Op::acos>},
                                              {"Acosh", lower_function<Op::acosh>},
                                              {"Add", lower_combination<Op::add>},
                                              {"Asin", lower_function<Op::asin>},
                                              {"Asinh", lower_function<Op::asinh>},
                                              {"Atan", lower_function<Op::atan>},
                                              {"Atanh", lower_function<Op::atanh>},
                                              {"Ceil", lower_function<Op::ceil>},
                                              {"Cos", lower_function<Op::cos>},
                                              {"Cosh", lower_function<Op::cosh>},
                                              {"Div", lower_combination<Op::divide>, "An integer divided by 0 is 0"},
                                              {"Erf", lower_function<Op::erf>},
                                              {"Exp", lower_function<Op::exp>},
                                              {"Expm1", lower_expm1},
                                              {"Floor", lower_function<Op::floor>},
                                              {"Log", lower_function<Op::log>},
                                              {"Log1p", lower_log1p},
                                              {"Max", lower_extreme<Op::max>},
                                              {"Mean", lower_mean},
                                              {"Min", lower_extreme<Op::min>},
                                              {"Mod", lower_mod, "An integer modulo 0 is 0"},
                                              {"Mul", lower_combination<Op::multiply>},
                                              {"Neg", lower_neg},
                                              {"Pow", lower_pow, "Powers of integers are computed in float64"},
                                              {"Reciprocal", lower_reciprocal},
                                              {"Round", lower_function<Op::round>},
                                              {"Sign", lower_sign},
                                              {"Sin", lower_function<Op::sin>},
                                              {"Sinh", lower_function<Op::sinh>},
                                              {"Sqrt", lower_function<Op::sqrt>},
                                              {"Sub", lower_combination<Op::subtract>},
                                              {"Sum", lower_combination<Op::add>},
                                              {"Tan", lower_function<Op::tan>},
                                              {"Tanh", lower_function<Op::tanh>},
                                          });

} // namespace
} // namespace quench
