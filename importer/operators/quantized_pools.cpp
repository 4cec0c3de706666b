// QLinearAveragePool and QLinearGlobalAveragePool.
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"
#include "importer/operators/quantized_operators.h"
#include "importer/operators/reductions.h"
#include "importer/operators/shapes.h"
#include "importer/operators/windows.h"

namespace quench {
namespace {

void lower_pool(OnnxNode &node, const std::function<Tensor(const Quantized &, const Quantization &)> &pool) {
    const bool is_channels_last = node.integer("channels_last", 0) != 0;
    Quantized x = read_per_tensor_operand(node, operand_at(0, "input"));
    const Quantization y = read_output_quantization(node, 3, x.type());
    if (is_channels_last && x.values.rank() > 2) x.values = move_axis(node.graph(), x.values, x.values.rank() - 1, 1);
    const Tensor result = pool(x, y);
    set_quantized_output(node, is_channels_last ? move_axis(node.graph(), result, 1, result.rank() - 1) : result, y);
}

void lower_average_pool(OnnxNode &node) {
    lower_pool(node,
               [&](const auto &x, const auto &y) { return quantized_average_pool(node, x, y, Overhang::counted); });
}

void lower_global_average_pool(OnnxNode &node) {
    lower_pool(node, [&](const auto &x, const auto &y) { return quantized_global_average_pool(node.graph(), x, y); });
}

/// Of each plane of unsigned bytes. Vectors hold twice as many sums of 16 bits, so the plane, or else each of its
/// columns, is summed in those if they cannot overflow.
Tensor spatial_sums(Graph &graph, Tensor bytes, Type type) {
    constexpr int64_t most_terms = std::numeric_limits<uint16_t>::max() / 255;
    const std::vector<int> axes = spatial_axes(bytes);
    const Shape extents = spatial_extents(bytes);
    const auto sums = [&](Tensor x, Type in, const std::vector<int> &along) {
        return reduced(graph, Op::sum, converted(graph, x, in), along);
    };
    if (provably_at_most(element_count(extents), most_terms))
        return converted(graph, sums(bytes, Type::u16, axes), type);
    // A plane of an input is one run of bytes, which fills vectors better than a few columns do.
    const bool is_narrow_input = std::holds_alternative<Input>(bytes->definition) && extents.back().typical() < 48;
    const bool sums_columns = provably_at_most(extents[0], most_terms) && extents[0].typical() >= 8 && !is_narrow_input;
    return sums(sums_columns ? sums(bytes, Type::u16, {axes[0]}) : bytes, type, axes);
}

const OperatorFamily family("Quantized pools",
                            {{"QLinearAveragePool", lower_average_pool, "", microsoft},
                             {"QLinearGlobalAveragePool", lower_global_average_pool, "", microsoft}});

} // namespace

Tensor quantized_global_average_pool(Graph &graph, const Quantized &x, const Quantization &y) {
    const Dim count = element_count(spatial_extents(x.values));
    const Type type = count.upper_bound() <= std::numeric_limits<int32_t>::max() / 255 ? Type::s32 : Type::s64;
    const Tensor sums = spatial_sums(graph, unsigned_form(graph, x.values), type);
    const Formula offset = cast(type, count) * cast(type, unsigned_form(x.zero.scalar()));
    const Formula multiplier = x.scale.scalar() / (y.scale.scalar() * cast(Type::f32, count));
    const Tensor means = elementwise(graph, sums, [&](const Formula &sum) {
        return round_then_shift(cast(Type::f32, sum - offset) * multiplier, y.zero.scalar());
    });
    return from_unsigned_form(graph, y.type(), means);
}

Tensor quantized_average_pool(OnnxNode &node, const Quantized &x, const Quantization &y, Overhang overhang) {
    Graph &graph = node.graph();
    const Sliding sliding(node, x.values);
    const Formula is_global = sliding.is_global();
    if (is_global.number() == 1) return quantized_global_average_pool(graph, x, y);

    const bool with_pads = node.integer("count_include_pad", 0) != 0;
    const Tensor counts = with_pads && overhang == Overhang::counted
                              ? filled(graph, {}, cast(Type::f32, element_count(sliding.kernel())))
                              : sliding.tap_counts(graph, with_pads);
    const Shape shape = sliding.output_shape();
    Tensor means = graph.map(shape, [&](const std::vector<Dim> &at) {
        const Formula sum = reduce(Op::ordered_sum, sliding.kernel(), [&](const std::vector<Dim> &tap) {
            const Formula value = dequantize(x.values(sliding.source(at, tap)), x.scale.scalar(), x.zero.scalar());
            return sliding.if_inside(at, tap, value, literal(Type::f32, 0));
        });
        const Formula steps = (sum / broadcast_element(counts, shape, at)) / y.scale.scalar();
        return round_shifted(steps + cast(Type::f32, y.zero.scalar()), y.type());
    });
    if (!is_global.number()) {
        // With free extents, only a run can tell which formula applies.
        const Tensor global = unsigned_form(graph, quantized_global_average_pool(graph, x, y));
        means = elementwise(graph, {global, means}, [&](const auto &e) { return select(is_global, e[0], e[1]); });
    }
    return from_unsigned_form(graph, y.type(), means);
}

} // namespace quench
