#include "compiler/kernels/packing.h"

#include "compiler/passes/inliner.h"
#include "generators/winograd.h"
#include "graph/rewrite.h"

namespace quench {
namespace {

/// A tensor of shape [batch..., channels / lanes, middle..., lanes, group].
Tensor pack(Graph &graph, const ProductPlan &plan, Type type, const Shape &batch, const Shape &middle,
            const std::function<Formula(std::vector<Dim> batch, const Dim &channel, std::vector<Dim> middle,
                                        const Dim &place)> &weight) {
    Shape shape = batch;
    shape.push_back(floor_div(plan.channels, plan.spec.lanes));
    shape.insert(shape.end(), middle.begin(), middle.end());
    shape.insert(shape.end(), {plan.spec.lanes, plan.spec.group});
    return graph.map(shape, [&](const std::vector<Dim> &at) {
        const auto vector = at.begin() + int(batch.size());
        return cast(type, weight({at.begin(), vector}, *vector * plan.spec.lanes + at.end()[-2],
                                 {vector + 1, at.end() - 2}, at.back()));
    });
}

/// Which of a channel's weights meets the `input`th that its vector reads. It is out of range for another group's.
Dim within_group(const Product &product, const ProductPlan &plan, const Dim &channel, const Dim &input) {
    if (product.groups == 1) return input;
    const Shape &shape = product.weights.shape();
    const Dim group = floor_div(channel, floor_div(shape[0], product.groups));
    return input + plan.spec.first_channel.substitute({{plan.channel.text(), channel}}) - group * shape[1];
}

Tensor pack_direct(Graph &graph, const Product &product, const ProductPlan &plan, Type type) {
    const ProductSpec &spec = plan.spec;
    const Shape &shape = product.weights.shape();
    const auto outputs = shape.begin() + product.batch_axes;
    Shape middle(outputs + 2, shape.end() - (spec.row_pitch != 0 ? 1 : 0));
    middle.push_back(floor_div(spec.depth, spec.group));
    const auto weight = [&](std::vector<Dim> at, const Dim &channel, std::vector<Dim> taps, const Dim &place) {
        Dim input = within_group(product, plan, channel, taps.back() * spec.group + place);
        taps.pop_back();
        if (spec.row_pitch != 0) {
            taps.push_back(floor_div(input, spec.row_pitch));
            input = mod(input, spec.row_pitch);
        }
        // Any weights do for channels that only fill a vector. Zeros suit proofs, but would slow a transposition.
        at.insert(at.end(), {product.weights.is_constant() ? channel : min(channel, outputs[0] - 1), input});
        at.insert(at.end(), taps.begin(), taps.end());
        return element_or_padding(product.weights, at);
    };
    return pack(graph, plan, type, {shape.begin(), outputs}, middle, weight);
}

Tensor pack_depthwise(Graph &graph, const Product &product, const ProductPlan &plan, Type type) {
    const ProductSpec &spec = plan.spec;
    return pack(graph, plan, type, {}, {spec.rows, spec.row_steps(), spec.pixels[0].window.taps},
                [&](const auto &, const Dim &channel, const std::vector<Dim> &at, const Dim &place) {
                    const Dim row = at[1] * spec.group + place - at[0] * spec.pixels[1].window.stride;
                    std::vector<Dim> tap = {channel, 0, row, at[2]};
                    tap.resize(product.weights.rank());
                    return element_or_padding(product.weights, tap);
                });
}

/// Of the weights along one axis, at a point.
Formula transformed(const WinogradAxis &axis, Tensor factors, const Dim &point,
                    const std::function<Formula(int)> &tap) {
    Formula sum = literal(Type::s16, 0);
    for (int k = 0; k < axis.taps; k++) sum = sum + factors(std::vector<Dim>{point, k}) * tap(k);
    return sum;
}

Tensor weight_factors(Graph &graph, const WinogradAxis &axis) {
    std::vector<int> entries(size_t(axis.points) * axis.taps);
    for (int i = 0; i < std::ssize(entries); i++) entries[i] = axis.weight_factor(i / axis.taps, i % axis.taps);
    return graph.constant(Array::of(Type::s16, {axis.points, axis.taps}, entries));
}

Tensor pack_winograd(Graph &graph, const Product &product, const ProductPlan &plan) {
    const WinogradAxis x_axis(plan.spec.pixels[0].window.taps), y_axis(plan.spec.pixels[1].window.taps);
    const Tensor x_factors = weight_factors(graph, x_axis), y_factors = weight_factors(graph, y_axis);
    const Tensor across =
        graph.map({plan.channels, y_axis.taps, x_axis.points, plan.spec.depth}, [&](const std::vector<Dim> &at) {
            return transformed(x_axis, x_factors, at[2], [&](int x) {
                std::vector<Dim> tap = {at[0], within_group(product, plan, at[0], at[3]), at[1], x};
                if (product.windows.size() == 1) tap.erase(tap.begin() + 2);
                return cast(Type::s16, element_or_padding(product.weights, tap));
            });
        });
    across.value(); // once, rather than for each of its uses
    const Tensor packed =
        pack(graph, plan, Type::s16, {y_axis.points, x_axis.points}, {floor_div(plan.spec.depth, plan.spec.group)},
             [&](const std::vector<Dim> &at, const Dim &channel, const std::vector<Dim> &step, const Dim &place) {
                 return transformed(y_axis, y_factors, at[0], [&](int y) {
                     return across(std::vector<Dim>{channel, y, at[1], step[0] * plan.spec.group + place});
                 });
             });
    packed.value();
    across->value.reset();
    return packed;
}

} // namespace

Tensor pack_weights(Graph &graph, const Product &product, const ProductPlan &plan, Type type) {
    switch (plan.spec.algorithm) {
    case ProductSpec::Algorithm::depthwise: return pack_depthwise(graph, product, plan, type);
    case ProductSpec::Algorithm::winograd: return pack_winograd(graph, product, plan);
    case ProductSpec::Algorithm::direct: break;
    }
    return pack_direct(graph, product, plan, type);
}

std::set<Node *> moved_weights(const Graph &graph) {
    std::set<Node *> moved;
    for (Node *node : graph.live_nodes()) {
        const auto *map = std::get_if<Map>(&node->definition);
        if (!map || !map->product || map->product->weights.is_constant()) continue;
        Node *weights = map->product->weights.node();
        if (weights->type == Type::s8 && plain_map(weights) && is_move(plain_map(weights)->formula))
            moved.insert(weights);
    }
    return moved;
}

void inline_weights(Tensor packed, Tensor weights) {
    const Map &source = std::get<Map>(weights->definition);
    Formula &formula = std::get<Map>(packed->definition).formula;
    formula = rewrite(formula, [&](const Formula &part) {
        return part->tensor == weights.node() ? source.element_at(part->operands) : part;
    });
}

Tensor pack_bias(Graph &graph, const Product &product, const ProductPlan &plan) {
    const Type type = is_float(plan.spec.factor_type) ? plan.spec.factor_type : Type::s32;
    const Shape &shape = product.weights.shape();
    return graph.map({plan.channels}, [&](const std::vector<Dim> &at) {
        const Dim channel = min(at[0], shape[product.batch_axes] - 1);
        Formula bias = product.bias ? product.bias(std::vector{channel}) : literal(type, 0);
        if (plan.spec.factor_type != Type::s8) return bias;
        return bias + 128 * reduce(Op::sum, {shape.begin() + 1, shape.end()}, [&](std::vector<Dim> taps) {
                          taps.insert(taps.begin(), channel);
                          return cast(type, product.weights(taps));
                      });
    });
}

} // namespace quench
