// The first layer of BERT, as ONNX Runtime's optimizer fuses it: three embeddings, added up and normalized.
#include "importer/operators/indexing.h"
#include "importer/operators/normalizations.h"
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/reductions.h"

namespace quench {
namespace {

enum Input : uint8_t { word_ids, segment_ids, words, positions, segments, gamma, beta, mask, position_ids };

/// The float32 element of one of the inputs from `words` to `beta`.
using Reader = std::function<Formula(int input, const Indices &)>;

/// `places` are the rows of the table of positions, if not 0, 1, 2 and so on. Returns the sum of the embeddings.
Tensor lower_embedding(OnnxNode &node, Tensor places, Type type, const Reader &read) {
    Graph &graph = node.graph();
    require_rank(node.input(word_ids), 2, "input_ids");
    require_rank(node.input(words), 2, "word_embedding");
    const Shape tokens = node.input(word_ids).shape();
    const Dim width = node.input(words).shape()[1];
    const auto rows = [&](int table, Tensor ids) {
        require_rank(node.input(table), 2, "an embedding");
        const Shape shape = with_axis(node.input(table).shape(), 1, width);
        require_same_shape(graph, node.input(table).shape(), shape, "an embedding");
        if (!is_integer(ids.type())) refuse("ids are {}, expected integers", name_of(ids.type()));
        return gather(graph, shape, broadcast_to(graph, ids, tokens), 0,
                      [&](const Indices &at) { return read(table, at); });
    };
    if (!places) places = graph.map({tokens[1]}, [](const std::vector<Dim> &at) { return Formula(at[0]); });
    std::vector<Tensor> terms = {rows(words, node.input(word_ids)), rows(positions, places)};
    if (node.optional_input(segment_ids)) terms.push_back(rows(segments, node.input(segment_ids)));
    const Tensor sum = elementwise(
        graph, terms, [](const std::vector<Formula> &e) { return e.size() == 2 ? e[0] + e[1] : e[0] + e[1] + e[2]; });

    require_same_shape(graph, node.input(gamma).shape(), {width}, "gamma");
    require_same_shape(graph, node.input(beta).shape(), {width}, "beta");
    const Tensor standard = standardized_rows(graph, sum, node.real("epsilon", 1e-12F));
    node.set_output(0, graph.map(sum.shape(), [&](const std::vector<Dim> &at) {
        return cast(type, standard(at) * read(gamma, {at[2]}) + read(beta, {at[2]}));
    }));

    const Tensor flags =
        node.optional_input(mask) ? shaped(graph, node.input(mask), tokens, "mask") : filled(graph, tokens, Dim(0));
    const Tensor ones = elementwise(graph, flags, [](const Formula &flag) { return cast(Type::s32, equal(flag, 1)); });
    node.set_output(1, reshape(graph, reduced(graph, Op::sum, ones, {1}), {tokens[0]}));
    return sum;
}

void lower_float_embedding(OnnxNode &node) {
    const Type type = float_input(node, words).type();
    const Tensor sum =
        lower_embedding(node, node.optional_input(position_ids), type,
                        [&](int input, const Indices &at) { return cast(Type::f32, float_input(node, input)(at)); });
    node.set_output(2, converted(node.graph(), sum, type));
}

void lower_quantized_embedding(OnnxNode &node) {
    constexpr int to_scale = 6, to_zero_point = 11;
    lower_embedding(node, {}, Type::f32, [&](int input, const Indices &at) {
        const std::string role = fmt::format("input {}", input);
        const Quantized x = read_per_tensor_operand(node, {role, input, input + to_scale, input + to_zero_point});
        return dequantize(x.values(at), x.scale.scalar(), x.zero.scalar());
    });
}

const OperatorFamily family("Embeddings", {{"EmbedLayerNormalization", lower_float_embedding, "", microsoft},
                                           {"QEmbedLayerNormalization", lower_quantized_embedding, "", microsoft}});

} // namespace
} // namespace quench
