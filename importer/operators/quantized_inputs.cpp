#include "importer/operators/quantized_inputs.h"

#include "importer/element_type.h"
#include "importer/operators/operands.h"
#include "importer/operators/shapes.h"

#include <cmath>

namespace quench {
namespace {

Tensor scalar_if_single(Graph &graph, Tensor x) {
    return x.rank() > 0 && element_count(x.shape()) == 1 ? filled(graph, {}, x.scalar()) : x;
}

void check_scale(Tensor scale, std::string_view role, bool any_sign) {
    if (!is_float(scale.type())) refuse("{} scale is {}, expected float32 or float16", role, name_of(scale.type()));
    if (!scale.is_constant()) return;
    for (const float value : scale.value().to<float>()) {
        if (std::isfinite(value) && (any_sign || value > 0)) continue;
        refuse("{} scale is {}, expected a {}finite number", role, value, any_sign ? "" : "positive, ");
    }
}

void check_zero_point_type(const Quantized &x, std::string_view role) {
    if (x.type() == x.values.type()) return;
    refuse("{} zero point is {}, expected {} like the values", role, name_of(x.type()), name_of(x.values.type()));
}

void make_per_tensor(Graph &graph, Quantization &parameters, std::string_view role) {
    for (auto [parameter, name] : {std::pair{&parameters.scale, "scale"}, {&parameters.zero, "zero point"}}) {
        if (parameter->rank() == 0) continue;
        const Dim count = element_count(parameter->shape());
        graph.require_equal(count, 1, fmt::format("{} {} has {} values, expected 1", role, name, count.text()));
        *parameter = filled(graph, {}, parameter->scalar());
    }
}

/// Repeats each element of a blocked parameter `block` times along `axis`.
Tensor expand_blocks(Graph &graph, Tensor parameter, const Shape &shape, int axis, int64_t block,
                     std::string_view role) {
    Shape blocks = shape;
    blocks[axis] = ceil_div(shape[axis], block);
    require_same_shape(graph, parameter.shape(), blocks,
                       fmt::format("for blocks of {} along axis {}, {}", block, axis, role));
    return graph.map(shape, [&](std::vector<Dim> at) {
        at[axis] = floor_div(at[axis], block);
        return parameter(at);
    });
}

/// The parameters of QuantizeLinear or DequantizeLinear, each of rank 0 or of the input's rank.
Quantization read_linear_parameters(OnnxNode &node, Type type) {
    Graph &graph = node.graph();
    const Shape &shape = node.input(0).shape();
    const int rank = int(shape.size());
    const int64_t block = node.integer("block_size", 0);
    if (block < 0 || block > max_elements) refuse("block_size is {}, expected 0 to {}", block, max_elements);
    // Symmetric block quantizers give a scale the sign of the block's largest weight, and 0 to a block of zeros.
    Quantization parameters = read_quantization(node, operand_at(0, "the"), type, block > 0);
    for (auto [parameter, role] : {std::pair{&parameters.scale, "the scale"}, {&parameters.zero, "the zero point"}}) {
        if (parameter->rank() == 0) continue;
        const int axis = resolve_axis(node.integer("axis", 1), rank);
        if (block > 0) {
            *parameter = expand_blocks(graph, *parameter, shape, axis, block, role);
            continue;
        }
        if (parameter->rank() != 1) refuse("{} has rank {}, expected 0 or 1, or a block_size", role, parameter->rank());
        const Tensor list = along_axis(graph, *parameter, shape[axis], 0, role, fmt::format("index of axis {}", axis));
        Shape aligned(rank, 1);
        aligned[axis] = shape[axis];
        *parameter = graph.map(aligned, [&](const auto &at) { return list(std::vector{at[axis]}); });
    }
    return parameters;
}

} // namespace

Quantization read_quantization(OnnxNode &node, const OperandInputs &inputs, Type type, bool any_sign) {
    Graph &graph = node.graph();
    const Tensor scale = inputs.scale == no_input ? filled(graph, {}, literal(Type::f32, 1)) : node.input(inputs.scale);
    check_scale(scale, inputs.role, any_sign);
    const Tensor zero = node.optional_input(inputs.zero);
    return {scalar_if_single(graph, converted(graph, scale, Type::f32)),
            zero ? scalar_if_single(graph, zero) : filled(graph, {}, literal(type, 0)), node.narrow_bits(inputs.zero)};
}

Quantized read_operand(OnnxNode &node, const OperandInputs &inputs) {
    const Tensor values = node.input(inputs.values);
    if (!is_byte(values.type())) refuse("{} is {}, expected uint8 or int8", inputs.role, name_of(values.type()));
    const Quantized operand{read_quantization(node, inputs, values.type()), values};
    check_zero_point_type(operand, inputs.role);
    if (inputs.scale != no_input) report_quantization(node, values, operand);
    return operand;
}

Quantized read_per_tensor_operand(OnnxNode &node, const OperandInputs &inputs) {
    Quantized operand = read_operand(node, inputs);
    make_per_tensor(node.graph(), operand, inputs.role);
    return operand;
}

Quantization read_output_quantization(OnnxNode &node, int first, Type type) {
    Quantization parameters = read_quantization(node, {"output", no_input, first, first + 1}, type);
    if (!is_byte(parameters.type()) || parameters.narrow_bits) {
        refuse("output zero point is {}, expected uint8 or int8",
               parameters.narrow_bits ? "narrower than a byte" : name_of(parameters.type()));
    }
    make_per_tensor(node.graph(), parameters, "output");
    return parameters;
}

void report_quantization(OnnxNode &node, Tensor values, const Quantization &parameters) {
    if (!parameters.is_per_tensor()) return;
    const auto scale = parameters.scale.scalar().number(), zero = parameters.zero.scalar().number();
    if (scale && zero) node.report_quantization(values, float(*scale), int32_t(*zero));
}

void set_quantized_output(OnnxNode &node, Tensor values, const Quantization &parameters) {
    node.set_output(0, values);
    report_quantization(node, values, parameters);
}

Tensor along_axis(Graph &graph, Tensor parameter, const Dim &count, int axes_after, std::string_view role,
                  std::string_view position) {
    if (parameter.rank() == 0) return parameter;
    const Dim given = element_count(parameter.shape());
    graph.require_equal(
        given, count,
        fmt::format("{} has {} values, expected 1 or {} (one per {})", role, given.text(), count.text(), position));
    const Tensor list = reshape(graph, parameter, {given});
    Shape shape(1 + axes_after, 1);
    shape[0] = count;
    return graph.map(shape, [&](const auto &at) { return list(std::vector{at[0]}); });
}

Quantized dequantize_linear_operand(OnnxNode &node) {
    const Tensor values = node.input(0);
    if (!is_integer(values.type()) || size_of(values.type()) > 4 || values.type() == Type::u32) {
        refuse("the input is {}, expected an integer of up to 16 bits or int32", name_of(values.type()));
    }
    const Quantized operand{read_linear_parameters(node, values.type()), values};
    check_zero_point_type(operand, "the");
    return operand;
}

Quantization quantize_linear_parameters(OnnxNode &node) {
    const int64_t stated = node.integer("output_dtype", 0);
    const ElementType element = stated ? element_type_of(stated) : ElementType{Type::u8};
    Quantization parameters = read_linear_parameters(node, element.type);
    if (stated) {
        if (parameters.type() != element.type) {
            refuse("the zero point is {}, but output_dtype is {}", name_of(parameters.type()), name_of(element.type));
        }
        parameters.narrow_bits = element.narrow_bits;
    }
    if (!is_integer(parameters.type()) || size_of(parameters.type()) > 2) {
        refuse("the output is {}, expected an integer of up to 16 bits", name_of(parameters.type()));
    }
    return parameters;
}

} // namespace quench
