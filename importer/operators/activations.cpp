// Activation functions. Each gives NaN for NaN, which is why `x` comes second in min and max.
#include "importer/operators/functions.h"
#include "importer/operators/operands.h"

#include <numbers>

namespace quench {
namespace {

Formula softplus(const Formula &x) { return max(0, x) + log1p_of(exp_of(-abs_of(x))); }
Formula elu(const Formula &x, float alpha) { return select(x < 0, alpha * (exp_of(x) - 1), x); }
Formula gelu(const Formula &x) { return x * 0.5 * (1 + apply(Op::erf, {x * (1 / std::numbers::sqrt2)})); }
/// (1 + tanh(u)) / 2 is sigmoid(2 * u), which keeps its digits where it is small.
Formula gelu_by_tanh(const Formula &x) {
    constexpr double slope = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
    return x / (1 + exp_of(x * (x * x * (-0.044715 * slope) - slope)));
}

void lower_relu(OnnxNode &node) {
    lower_unary(node, [](const Formula &x) { return max(0, x); });
}

void lower_clip(OnnxNode &node) {
    lower_unary(node, [&](Formula x) {
        if (node.has("min")) x = max(node.real("min"), x);
        if (node.has("max")) x = min(node.real("max"), x);
        if (node.optional_input(1)) x = max(scalar_input(node, 1, "min", x), x);
        if (node.optional_input(2)) x = min(scalar_input(node, 2, "max", x), x);
        return x;
    });
}

void lower_leaky_relu(OnnxNode &node) {
    lower_float(node, [&](const Formula &x) { return select(x < 0, x * node.real("alpha", 0.01F), x); });
}

void lower_prelu(OnnxNode &node) {
    const std::vector<Tensor> inputs = all_inputs(node);
    const Tensor slope = broadcast_to(node.graph(), inputs[1], inputs[0].shape());
    node.set_output(0, elementwise(node.graph(), {inputs[0], slope},
                                   [](const std::vector<Formula> &x) { return select(x[0] < 0, x[0] * x[1], x[0]); }));
}

void lower_thresholded_relu(OnnxNode &node) {
    lower_float(node, [&](const Formula &x) { return select(x > node.real("alpha", 1), x, zero_like(x)); });
}

void lower_shrink(OnnxNode &node) {
    const float limit = node.real("lambd", 0.5F), bias = node.real("bias", 0);
    lower_unary(node, [&](const Formula &input) {
        const Formula x = is_float(input.type()) ? input : cast(Type::f64, input);
        return select(x < -limit, x + bias, select(x > limit, x - bias, zero_like(x)));
    });
}

void lower_elu(OnnxNode &node) {
    lower_float(node, [&](const Formula &x) { return elu(x, node.real("alpha", 1)); });
}

void lower_selu(OnnxNode &node) {
    const float alpha = node.real("alpha", 1.67326319F), gamma = node.real("gamma", 1.05070102F);
    lower_float(node, [&](const Formula &x) { return gamma * elu(x, alpha); });
}

void lower_celu(OnnxNode &node) {
    const float alpha = node.real("alpha", 1);
    lower_float(node, [&](const Formula &x) { return select(x < 0, alpha * (exp_of(x / alpha) - 1), x); });
}

void lower_sigmoid(OnnxNode &node) { lower_float(node, sigmoid); }

void lower_hard_sigmoid(OnnxNode &node) {
    const float alpha = node.real("alpha", 0.2F), beta = node.real("beta", 0.5F);
    lower_float(node, [&](const Formula &x) { return hard_sigmoid(x, alpha, beta); });
}

void lower_hard_swish(OnnxNode &node) {
    lower_float(node, [](const Formula &x) { return x * hard_sigmoid(x, 1.0F / 6, 0.5F); });
}

void lower_swish(OnnxNode &node) {
    const float alpha = node.real("alpha", node.op_type() == "QuickGelu" ? 1.702F : 1);
    lower_float(node, [&](const Formula &x) { return x * sigmoid(x * alpha); });
}

void lower_softplus(OnnxNode &node) { lower_float(node, softplus); }

void lower_softsign(OnnxNode &node) {
    lower_float(node, [](const Formula &x) { return x / (1 + abs_of(x)); });
}

void lower_mish(OnnxNode &node) {
    lower_float(node, [](const Formula &x) { return x * tanh_of(softplus(x)); });
}

void lower_gelu(OnnxNode &node) {
    lower_float(node, choice_attribute(node, "approximate", {"none", "tanh"}) == "tanh" ? gelu_by_tanh : gelu);
}

/// The function of the input plus an optional bias.
template <Formula (*function)(const Formula &)> void lower_biased(OnnxNode &node) {
    if (!node.optional_input(1)) return lower_float(node, function);
    require_type(node.input(1), float_input(node, 0).type(), "the bias");
    const std::vector<Tensor> inputs = all_inputs(node);
    node.set_output(0, elementwise(node.graph(), inputs, [](const std::vector<Formula> &x) {
                        return cast(x[0].type(), function(widened(x[0]) + widened(x[1])));
                    }));
}

const OperatorFamily family("Activations", {
                                               {"Celu", lower_celu},
                                               {"Clip", lower_clip},
                                               {"Elu", lower_elu},
                                               {"Gelu", lower_gelu},
                                               {"HardSigmoid", lower_hard_sigmoid},
                                               {"HardSwish", lower_hard_swish},
                                               {"LeakyRelu", lower_leaky_relu},
                                               {"Mish", lower_mish},
                                               {"PRelu", lower_prelu},
                                               {"Relu", lower_relu},
                                               {"Selu", lower_selu},
                                               {"Shrink", lower_shrink},
                                               {"Sigmoid", lower_sigmoid},
                                               {"Softplus", lower_softplus},
                                               {"Softsign", lower_softsign},
                                               {"Swish", lower_swish},
                                               {"ThresholdedRelu", lower_thresholded_relu},
                                               {"BiasGelu", lower_biased<gelu>, {}, microsoft},
                                               {"FastGelu", lower_biased<gelu_by_tanh>, {}, microsoft},
                                               {"Gelu", lower_gelu, {}, microsoft},
                                               {"QuickGelu", lower_swish, {}, microsoft},
                                           });

} // namespace
} // namespace quench
