// Attention layers, as ONNX Runtime's optimizer fuses them. ONNX's own Attention expands from its definition.
#include "importer/operators/normalizations.h"
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/quantized_operators.h"

#include <utility>

namespace quench {
namespace {

/// Each is float32 [batch, heads, positions, size].
struct Heads {
    Tensor query, key, value;
};

/// The heads in `width` columns of [batch, positions, columns], from `first` on.
Tensor split_heads(OnnxNode &node, Tensor x, const Dim &first, const Dim &width) {
    const int64_t heads = positive_attribute(node, "num_heads");
    if (!width.constant() || mod(width, heads) != 0) {
        refuse("a hidden size is {}, expected a fixed multiple of num_heads, {}", width.text(), heads);
    }
    const Dim size = floor_div(width, heads);
    return node.graph().map({x.shape()[0], heads, x.shape()[1], size}, [&](const std::vector<Dim> &at) {
        return x(Shape{at[0], at[2], first + at[1] * size + at[3]});
    });
}

/// Whether the query at scores' position `at` may see its key. The mask is flags, or where each sequence ends and then
/// perhaps where each starts.
Formula is_visible(Graph &graph, Tensor mask, const Shape &scores, const std::vector<Dim> &at) {
    require_type(mask, Type::s32, "the mask");
    const Dim &batch = scores[0];
    if (mask.rank() == 3)
        return shaped(graph, mask, {batch, scores[2], scores[3]}, "the mask")(Shape{at[0], at[2], at[3]}) > 0;
    if (mask.rank() != 1) return broadcast_to(graph, mask, {batch, scores[3]})(Shape{at[0], at[3]}) > 0;
    const bool has_starts = mask.shape()[0] == 2 * batch;
    if (!has_starts) require_same_shape(graph, mask.shape(), {batch}, "the mask");
    const Formula key = cast(Type::s32, at[3]), before_end = key < mask(Shape{at[0]});
    return has_starts ? before_end & (key >= mask(Shape{batch + at[0]})) : before_end;
}

/// Sets output 0. The mask and the bias of the scores are optional.
void attend(OnnxNode &node, const Heads &heads, Tensor mask, Tensor bias, Type type) {
    Graph &graph = node.graph();
    if (node.integer("do_rotary", 0) != 0) refuse("do_rotary is set, expected a separate rotary embedding");
    if (node.integer("past_present_share_buffer", 0) != 0) refuse("past_present_share_buffer is set, expected 0");
    const float given_scale = node.real("scale", 0);
    const Formula scale = given_scale != 0 ? literal(Type::f32, given_scale)
                                           : 1 / apply(Op::sqrt, {cast(Type::f32, heads.query.shape()[3])});
    const Contraction pairs = matrix_product(graph, heads.query, move_axis(graph, heads.key, 3, 2));
    if (bias) require_broadcasts_to(graph, bias, pairs.shape, "attention_bias");
    const Tensor scores = contract(graph, pairs, [&](const Formula &sum, const std::vector<Dim> &at) {
        Formula score = sum * scale;
        if (bias) score = score + cast(Type::f32, broadcast_element(bias, pairs.shape, at));
        if (mask)
            score =
                select(is_visible(graph, mask, pairs.shape, at), score, score + node.real("mask_filter_value", -10000));
        if (node.integer("unidirectional", 0) == 0) return score;
        const Dim past = pairs.shape[3] - pairs.shape[2];
        return select(Formula(at[3]) <= Formula(past + at[2]), score,
                      literal(Type::f32, std::numeric_limits<float>::lowest()));
    });
    const Tensor y = move_axis(graph, matmul(graph, softmax(graph, scores, {3}), heads.value), 1, 2);
    const Shape &shape = y.shape();
    node.set_output(0, converted(graph, reshape(graph, y, {shape[0], shape[1], shape[2] * shape[3]}), type));
}

/// `projected` holds queries, keys and values side by side. `past`, which is optional, stacks earlier keys and values.
void attend_to_self(OnnxNode &node, Tensor projected, Tensor mask, Tensor past, Tensor bias, Type type) {
    Graph &graph = node.graph();
    require_rank(projected, 3, "the projected input");
    const int64_t columns = projected.shape()[2].constant().value_or(-1);
    const std::vector<int64_t> sizes = node.integers("qkv_hidden_sizes", std::vector<int64_t>(3, columns / 3));
    if (sizes.size() != 3 || sizes[0] < 1 || sizes[0] > columns || sizes[1] != sizes[0] || sizes[2] < 1 ||
        sizes[2] != columns - 2 * sizes[0]) {
        refuse("the weights have {} columns, which do not split into queries, as many keys, and values",
               projected.shape()[2].text());
    }
    Heads heads = {split_heads(node, projected, 0, sizes[0]), split_heads(node, projected, sizes[0], sizes[1]),
                   split_heads(node, projected, 2 * sizes[0], sizes[2])};
    if (past) {
        require_rank(past, 5, "past");
        require_same_shape(graph, past.shape(), with_axis(past.shape(), 0, 2), "past");
        for (auto [half, now] : {std::pair{0, &heads.key}, {1, &heads.value}}) {
            const Tensor earlier = reshape(graph, slice_axis(graph, past, 0, half, 1), part_of(past.shape(), 1, 5));
            *now = concatenate(graph, {converted(graph, earlier, Type::f32), *now}, 2);
        }
    }
    attend(node, heads, mask, bias, type);
    if (!node.wants_output(1)) return;
    const auto lifted = [&](Tensor x) { return reshape(graph, converted(graph, x, type), joined({{1}, x.shape()})); };
    node.set_output(1, concatenate(graph, {lifted(heads.key), lifted(heads.value)}, 0));
}

Tensor single_input(OnnxNode &node, int i) { return converted(node.graph(), float_input(node, i), Type::f32); }

void lower_attention(OnnxNode &node) {
    const Tensor projected = matmul(node.graph(), single_input(node, 0), single_input(node, 1), node.optional_input(2));
    attend_to_self(node, projected, node.optional_input(3), node.optional_input(4), node.optional_input(5),
                   node.input(0).type());
}

void lower_quantized_attention(OnnxNode &node) {
    Graph &graph = node.graph();
    const Quantized x = read_per_tensor_operand(node, {"input", 0, 3, 6});
    const QuantizedProduct product = quantized_matmul(graph, x, read_operand(node, {"weight", 1, 4, 7}));
    const Tensor bias = channel_bias(graph, single_input(node, 2), product.contraction.channels());
    attend_to_self(node, float_result(graph, product, bias), node.optional_input(5), node.optional_input(8), {},
                   node.input(2).type());
}

void lower_multi_head_attention(OnnxNode &node) {
    Graph &graph = node.graph();
    if (node.optional_input(8))
        refuse("past_sequence_length is given, expected a past that is not shared with the present");
    const Type type = float_input(node, 0).type();
    Dim biased_columns = 0;
    const Tensor bias = node.optional_input(3) ? single_input(node, 3) : Tensor();
    if (bias) require_rank(bias, 1, "the bias");
    const auto heads_of = [&](int i) {
        const Tensor x = single_input(node, i);
        if (i > 0 && x.rank() == 4) return x;
        require_rank(x, 3, fmt::format("input {}", i));
        const Dim width = x.shape()[2], first = std::exchange(biased_columns, biased_columns + width);
        if (!bias) return split_heads(node, x, 0, width);
        graph.require_at_most(biased_columns, bias.shape()[0], "the bias is shorter than the hidden sizes together");
        const auto sum = [&](const std::vector<Dim> &at) { return x(at) + bias(Shape{first + at[2]}); };
        return split_heads(node, graph.map(x.shape(), sum), 0, width);
    };
    Heads heads = {heads_of(0), heads_of(1), heads_of(2)};
    for (auto [i, now] : {std::pair{1, &heads.key}, {2, &heads.value}}) {
        if (node.optional_input(5 + i)) *now = concatenate(graph, {single_input(node, 5 + i), *now}, 2);
        node.set_output(i, converted(graph, *now, type));
    }
    attend(node, heads, node.optional_input(4), node.optional_input(5), type);
}

constexpr std::string_view notes = "No rotary embedding, mask of rank 4, or buffer shared by past and present";

const OperatorFamily family("Attention",
                            {{"Attention", lower_attention, notes, microsoft},
                             {"QAttention", lower_quantized_attention, notes, microsoft},
                             {"MultiHeadAttention", lower_multi_head_attention,
                              "Separate queries, keys and values; no buffer shared by past and present", microsoft}});

} // namespace
} // namespace quench
