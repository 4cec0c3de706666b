#include "importer/operators/quantization.h"

#include "importer/operators/reductions.h"
#include "importer/operators/shapes.h"

namespace quench {
namespace {

constexpr int sign_bit = 128;

/// The least and greatest unsigned forms of a type's values.
std::pair<int, int> unsigned_range(Type type, int narrow_bits) {
    const int steps = 1 << (narrow_bits ? narrow_bits : 8 * size_of(type));
    const int least = (is_signed(type) ? -steps / 2 : 0) + (type == Type::s8 ? sign_bit : 0);
    return {least, least + steps - 1};
}

} // namespace

Formula unsigned_form(const Formula &q) { return q.type() == Type::s8 ? cast(Type::u8, q) ^ sign_bit : q; }

Tensor unsigned_form(Graph &graph, Tensor q) {
    if (q.type() != Type::s8) return q;
    return graph.map(q.shape(), [&](const auto &at) { return unsigned_form(q(at)); });
}

Tensor from_unsigned_form(Graph &graph, Type type, Tensor q) {
    if (type != Type::s8) return q;
    return graph.map(q.shape(), [&](const auto &at) { return cast(Type::s8, q(at) ^ sign_bit); });
}

Formula centered(const Formula &q, const Formula &zero) {
    return cast(Type::s32, unsigned_form(q)) - cast(Type::s32, unsigned_form(zero));
}

Formula dequantize(const Formula &q, const Formula &scale, const Formula &zero) {
    return cast(Type::f32, centered(q, zero)) * scale;
}

Formula round_then_shift(const Formula &v, const Formula &zero, int narrow_bits) {
    const auto [least, greatest] = unsigned_range(zero.type(), narrow_bits);
    const Formula shift = unsigned_form(zero), real_shift = cast(v.type(), shift);
    const Formula clamped = clamp(v, least - real_shift, greatest - real_shift);
    return cast(shift.type(), apply(Op::round_small, {clamped})) + shift;
}

Formula round_shifted(const Formula &v, Type type) { return round_then_shift(v, literal(type, 0)); }

Formula quantize(const Formula &x, const Formula &scale, const Formula &zero, int narrow_bits) {
    return round_then_shift(x / scale, zero, narrow_bits);
}

Tensor dequantize(Graph &graph, const Quantized &x) {
    return elementwise(graph, {x.values, x.scale, x.zero}, [](const auto &e) { return dequantize(e[0], e[1], e[2]); });
}

Tensor quantize(Graph &graph, Tensor x, const Quantization &y) {
    const auto element = [&](const std::vector<Formula> &e) { return quantize(e[0], e[1], e[2], y.narrow_bits); };
    return from_unsigned_form(graph, y.type(), elementwise(graph, {x, y.scale, y.zero}, element));
}

Tensor requantize(Graph &graph, const Quantized &x, const Quantization &y) {
    const Formula sx = x.scale.scalar(), zx = x.zero.scalar(), sy = y.scale.scalar(), zy = y.zero.scalar();
    const Formula same = equal(sx, sy) & equal(unsigned_form(zx), unsigned_form(zy));
    if (same.number() == 1 && x.type() == y.type()) return x.values;
    const Tensor converted = graph.map(x.values.shape(), [&](const auto &at) {
        return select(same, unsigned_form(x.values(at)), quantize(dequantize(x.values(at), sx, zx), sy, zy));
    });
    return from_unsigned_form(graph, y.type(), converted);
}

Quantized quantize_dynamically(Graph &graph, Tensor x) {
    // Long rows give both their extremes at once, so that x is fetched only once, and by all threads.
    const Shape &shape = x.shape();
    auto row = shape.end();
    while (row != shape.begin() && element_count({row, shape.end()}).typical() < 128) --row;
    Tensor ends = x;
    if (element_count({shape.begin(), row}) != 1) {
        ends = graph.map(joined({{shape.begin(), row}, {2}}), [&](const std::vector<Dim> &at) {
            // The least is the greatest of the negatives, which makes the two one reduction.
            const auto signed_by_end = [&](const Formula &v) { return select(equal(Formula(at.back()), 0), -v, v); };
            return signed_by_end(reduce(Op::maximum, {row, shape.end()}, [&](const auto &along) {
                return signed_by_end(x(joined({{at.begin(), at.end() - 1}, along})));
            }));
        });
    }
    const auto extreme = [&](Op op) { return reduced(graph, op, ends, axis_range(0, ends.rank())).scalar(); };
    const Formula low = min(extreme(Op::minimum), 0), high = max(extreme(Op::maximum), 0), span = high - low;
    const Formula step = select(span < highest(Type::f32), span / 255, (high / 2 - low / 2) / 127.5);
    const Tensor scale = filled(graph, {}, select(equal(low, high), literal(Type::f32, 1), step));
    // The order of min's operands turns a NaN into 255.
    const Tensor zero = filled(graph, {}, round_shifted(min(-(low / scale.scalar()), 255), Type::u8));
    return {{scale, zero}, quantize(graph, x, {scale, zero})};
}

} // namespace quench
