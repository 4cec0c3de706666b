#include "importer/operators/block_quantized.h"

#include "importer/operators/contraction.h"
#include "importer/operators/functions.h"
#include "importer/operators/indexing.h"
#include "importer/operators/operands.h"
#include "importer/operators/quantized_inputs.h"

#include <numeric>

namespace quench {
namespace {

Indices block_of(Indices at, int axis, int64_t block) {
    at[axis] = at[axis] / block;
    return at;
}

int packed_bits(const OnnxNode &node) {
    const int64_t bits = node.integer("bits", 4);
    if (bits != 2 && bits != 4 && bits != 8) refuse("bits is {}, expected 2, 4 or 8", bits);
    return int(bits);
}

/// An element of a uint8 tensor whose last axis holds 8 / bits of them in each byte, the lowest bits first.
Formula unpacked(Tensor bytes, int bits, Indices at) {
    if (bits == 8) return bytes(at);
    const Formula shift = cast(Type::u8, at.back() % (8 / bits) * bits);
    at.back() = at.back() / (8 / bits);
    return apply(Op::shift_right, {bytes(at), shift}) & ((1 << bits) - 1);
}

Shape packed_shape(Shape shape, int bits) {
    shape.back() = ceil_div(shape.back(), 8 / bits);
    return shape;
}

/// Input `i` in `shape`, whatever shape the model gives its elements.
Tensor input_as(OnnxNode &node, int i, const Shape &shape, std::string_view role) {
    const Tensor x = node.input(i);
    node.graph().require_equal(
        element_count(x.shape()), element_count(shape),
        fmt::format("{} has shape {}, expected the elements of {}", role, text_of(x.shape()), text_of(shape)));
    return reshape(node.graph(), x, shape);
}

/// The zero point of each block, from packed bytes or floats in input 3. It defaults to the middle of the range.
Tensor block_zero_points(OnnxNode &node, const Shape &blocks, int bits) {
    Graph &graph = node.graph();
    if (!node.optional_input(3)) return filled(graph, blocks, literal(Type::f32, 1 << (bits - 1)));
    if (is_float(node.input(3).type())) return converted(graph, input_as(node, 3, blocks, "zero_points"), Type::f32);
    require_type(node.input(3), Type::u8, "zero_points");
    const Tensor bytes = input_as(node, 3, packed_shape(blocks, bits), "zero_points");
    return graph.map(blocks,
                     [&](const auto &at) { return cast(Type::f32, unpacked(bytes, bits, {at.begin(), at.end()})); });
}

/// The operands of MatMulNBits that stand for its matrix, each with a row for each column of the result.
struct BlockMatrix {
    Tensor bytes, scales, zeros;
    int64_t block;
    int bits;

    int64_t in_word() const { return 32 / bits; }

    Tensor dequantized(Graph &graph, const Dim &depth, Type type) const {
        return graph.map({depth, bytes.shape()[0]}, [&](const std::vector<Dim> &at) {
            const Indices stored = {at[1], at[0]}, its_block = block_of(stored, 1, block);
            const Formula steps = cast(Type::f32, unpacked(bytes, bits, stored)) - zeros(its_block);
            return cast(type, steps * cast(Type::f32, scales(its_block)));
        });
    }
};

/// One row reads each weight once, so it is fastest to leave them packed. They lie in panels of columns, as words that
/// each hold some steps of the sum.
Tensor row_times_packed(Graph &graph, Tensor a, const BlockMatrix &b, Tensor bias) {
    constexpr int64_t width = 16;
    const Dim columns = b.bytes.shape()[0], panels = ceil_div(columns, width);
    const Tensor row = reshape(graph, a, {a.shape().back()});
    const Dim steps = floor_div(row.shape()[0], b.in_word());
    const auto in_panels = [&](const Dim &count, const std::function<Formula(const Dim &, const Dim &)> &element) {
        return graph.map({panels, count, width},
                         [&](const auto &at) { return element(min(at[0] * width + at[2], columns - 1), at[1]); });
    };
    const Tensor words = in_panels(steps, [&](const Dim &column, const Dim &step) {
        Formula word = literal(Type::s32, 0);
        for (int i = 4; i-- > 0;) word = word * 256 + cast(Type::s32, b.bytes(Shape{column, step * 4 + i}));
        return word;
    });
    const auto by_block = [&](Tensor x) {
        return in_panels(x.shape()[1],
                         [&](const Dim &column, const Dim &i) { return cast(Type::f32, x(Shape{column, i})); });
    };
    const Tensor scales = by_block(b.scales), zeros = by_block(b.zeros);
    const Tensor sums = graph.map({panels, width}, [&](const std::vector<Dim> &at) {
        return reduce(Op::sum, {steps}, [&](const std::vector<Dim> &step) {
            const Shape block = {at[0], floor_div(step[0] * b.in_word(), b.block), at[1]};
            const Formula word = words(Shape{at[0], step[0], at[1]});
            const Formula sum = sum_of_terms(b.in_word(), [&](const Dim &i) {
                const Formula shift = literal(Type::s32, i.typical() * b.bits);
                const Formula field = apply(Op::shift_right, {word, shift}) & ((1 << b.bits) - 1);
                return (cast(Type::f32, field) - zeros(block)) * row(Shape{step[0] * b.in_word() + i});
            });
            return sum * scales(block);
        });
    });
    const Tensor flat = reshape(graph, sums, {panels * width});
    if (bias) bias = channel_bias(graph, converted(graph, bias, Type::f32), columns);
    return graph.map(with_axis(a.shape(), a.rank() - 1, columns), [&](const std::vector<Dim> &at) {
        const Shape column = {at.back()};
        return bias ? flat(column) + bias(column) : flat(column);
    });
}

void lower_matmul_nbits(OnnxNode &node) {
    Graph &graph = node.graph();
    const int64_t depth = positive_attribute(node, "K"), columns = positive_attribute(node, "N");
    const int64_t block = positive_attribute(node, "block_size");
    const int bits = packed_bits(node);
    if (block % 4 != 0) refuse("block_size is {}, expected a multiple of 4", block);
    if (node.optional_input(4)) refuse("g_idx is given, expected blocks of neighbouring rows");
    if (node.integer("weight_prepacked", 0) != 0)
        refuse("the weights are packed for a GPU, expected weight_prepacked = 0");
    require_type(node.input(1), Type::u8, "B");
    require_type(node.input(2), float_input(node, 0).type(), "scales");

    const Shape blocks = {columns, ceil_div(depth, block)};
    const Tensor bytes = input_as(node, 1, packed_shape({columns, blocks[1] * block}, bits), "B");
    const Tensor scales = input_as(node, 2, blocks, "scales"), zeros = block_zero_points(node, blocks, bits);
    const Tensor a = working_input(node, 0);
    const BlockMatrix b{bytes, scales, zeros, block, bits};
    const bool is_one_row = a.rank() > 0 && a.shape().back() == depth && element_count(a.shape()) == depth;
    const bool stays_packed = is_one_row && a.type() == Type::f32 && std::gcd(block, depth) % b.in_word() == 0;
    const Tensor y = stays_packed ? row_times_packed(graph, a, b, node.optional_input(5))
                                  : matmul(graph, a, b.dequantized(graph, depth, a.type()), node.optional_input(5));
    node.set_output(0, converted(graph, y, node.input(0).type()));
}

void lower_gather_block_quantized(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor data = node.input(0), indices = node.input(1);
    if (!is_byte(data.type())) refuse("data is {}, expected 4-bit integers or uint8", name_of(data.type()));
    if (!is_integer(indices.type())) refuse("indices is {}, expected integers", name_of(indices.type()));
    const int axis = resolve_axis(node.integer("quantize_axis", 1), data.rank());
    const int64_t block = positive_attribute(node, "block_size", 128);
    // Tensors of a 4-bit type have been unpacked already.
    const bool is_packed = data.type() == Type::u8 && !node.narrow_bits(0);
    const int bits = is_packed ? packed_bits(node) : 8;
    const Shape shape = with_axis(data.shape(), data.rank() - 1, data.shape().back() * (8 / bits));
    const Shape blocks = with_axis(shape, axis, ceil_div(shape[axis], block));
    const Tensor scales = shaped(graph, float_input(node, 2), blocks, "scales");
    Tensor zeros = node.optional_input(3);
    if (zeros) {
        require_type(zeros, data.type(), "zero_points");
        zeros = shaped(graph, zeros, packed_shape(blocks, bits), "zero_points");
    }
    node.set_output(0, gather(graph, shape, indices, node.integer("gather_axis", 0), [&](const Indices &at) {
                        const Indices its_block = block_of(at, axis, block);
                        const Formula zero = zeros ? unpacked(zeros, bits, its_block)
                                                   : literal(data.type(), is_packed ? 1 << (bits - 1) : 0);
                        return cast(scales.type(),
                                    dequantize(unpacked(data, bits, at), cast(Type::f32, scales(its_block)), zero));
                    }));
}

const OperatorFamily family("Weights quantized in blocks",
                            {{"MatMulNBits", lower_matmul_nbits,
                              "2, 4 or 8 bits; no `g_idx`. It multiplies in float32, whatever `accuracy_level` allows. "
                              "The library holds the weights as floats, unless the input is fixed to one row",
                              microsoft},
                             {"GatherBlockQuantized", lower_gather_block_quantized, "", microsoft}});

} // namespace

Tensor gather_then_dequantize(OnnxNode &gather_node, OnnxNode &dequantize_node) {
    const Tensor table = dequantize_node.input(0);
    const Quantization stored = read_quantization(dequantize_node, operand_at(0, "the"), table.type(), true);
    const int64_t block = dequantize_node.integer("block_size", 0);
    const auto parameter = [&](Tensor values, const Indices &at) {
        if (values.rank() == 0) return values.scalar();
        const int axis = resolve_axis(dequantize_node.integer("axis", 1), table.rank());
        return values(block > 0 ? block_of(at, axis, block) : Indices{at[axis]});
    };
    return gather(gather_node.graph(), table.shape(), gather_node.input(1), gather_node.integer("axis", 0),
                  [&](const Indices &at) {
                      return dequantize(table(at), parameter(stored.scale, at), parameter(stored.zero, at));
                  });
}

} // namespace quench
