// Operators that keep every element and give it another place.
#include "importer/operators/operands.h"

#include <algorithm>

namespace quench {
namespace {

void lower_identity(OnnxNode &node) { node.set_output(0, node.input(0)); }

void lower_dropout(OnnxNode &node) {
    if (node.optional_input(2) && number_input(node, 2, "training_mode") != 0 &&
        (!node.optional_input(1) || number_input(node, 1, "ratio") != 0)) {
        refuse("training_mode is true, which needs random numbers; expected false, or a ratio of 0");
    }
    const Tensor x = node.input(0);
    node.set_output(0, x);
    if (!node.wants_output(1)) return;
    node.set_output(1, filled(node.graph(), x.shape(), literal(node.opset() < 10 ? x.type() : Type::boolean, 1)));
}

/// An extent that is not a constant is taken as it stands, never as the special 0 or -1.
void lower_reshape(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0);
    Shape shape = dims_argument(node, 1, "shape");
    const std::string message = fmt::format("cannot reshape {} to {}", text_of(x.shape()), text_of(shape));
    std::optional<int> inferred;
    for (int axis = 0; axis < int(shape.size()); axis++) {
        if (shape[axis] == 0 && node.integer("allowzero", 0) == 0) {
            if (axis >= x.rank()) refuse("{}: there is no axis {} for the 0 to copy", message, axis);
            shape[axis] = x.shape()[axis];
        } else if (shape[axis] == -1) {
            if (inferred) refuse("{}: expected at most one -1", message);
            inferred = axis;
            shape[axis] = 1;
        }
    }
    require_valid_shape(graph, shape, message);
    const Dim count = element_count(x.shape());
    if (inferred) {
        const Dim others = element_count(shape);
        if (others == 0) refuse("{}: any extent would do for the -1", message);
        shape[*inferred] = floor_div(count, others);
    }
    graph.require_equal(element_count(shape), count, message + ": expected the same number of elements");
    node.set_output(0, reshape(graph, x, shape));
}

void lower_flatten(OnnxNode &node) {
    const Tensor x = node.input(0);
    const int64_t given = node.integer("axis", 1);
    const int axis = given == x.rank() ? x.rank() : resolve_axis(given, x.rank());
    const Shape shape = {element_count(part_of(x.shape(), 0, axis)), element_count(part_of(x.shape(), axis, x.rank()))};
    node.set_output(0, reshape(node.graph(), x, shape));
}

void lower_squeeze(OnnxNode &node) {
    const Tensor x = node.input(0);
    const std::vector<int> axes =
        resolve_axes(integers_argument(node, 1, "axes").value_or(std::vector<int64_t>()), x.rank());
    Shape shape;
    for (int axis = 0; axis < x.rank(); axis++) {
        const Dim &extent = x.shape()[axis];
        if (axes.empty() && !extent.constant() && extent.lower_bound() <= 1) {
            refuse("no axes are given and the extent {} may or may not be 1; give axes, or a range with --dim",
                   extent.text());
        }
        if (axes.empty() ? extent != 1 : std::ranges::count(axes, axis) == 0) {
            shape.push_back(extent);
        } else {
            node.graph().require_equal(extent, 1,
                                       fmt::format("axis {} has extent {}, expected 1", axis, extent.text()));
        }
    }
    node.set_output(0, reshape(node.graph(), x, shape));
}

void lower_unsqueeze(OnnxNode &node) {
    const Tensor x = node.input(0);
    const std::optional<std::vector<int64_t>> given = integers_argument(node, 1, "axes");
    if (!given) refuse("the axes are missing");
    std::vector<int> axes = resolve_axes(*given, x.rank() + int(given->size()));
    std::ranges::sort(axes);
    Shape shape = x.shape();
    for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
    node.set_output(0, reshape(node.graph(), x, shape));
}

void lower_transpose(OnnxNode &node) {
    const Tensor x = node.input(0);
    std::vector<int> permutation = axis_range(0, x.rank());
    std::ranges::reverse(permutation);
    if (node.has("perm")) permutation = resolve_axes(node.integers("perm"), x.rank());
    if (int(permutation.size()) != x.rank()) refuse("perm has {} axes, expected {}", permutation.size(), x.rank());
    node.set_output(0, transpose(node.graph(), x, permutation));
}

/// Where an element of a block lies among the channels, for DepthToSpace and SpaceToDepth.
struct Blocks {
    int64_t size;
    bool channel_first; ///< mode CRD

    explicit Blocks(const OnnxNode &node)
        : size(node.integer("blocksize")), channel_first(choice_attribute(node, "mode", {"DCR", "CRD"}) == "CRD") {
        if (size < 1 || size > 32768) refuse("blocksize is {}, expected 1 to 32768", size);
        require_rank(node.input(0), 4, "the input");
    }
};

Dim exact_quotient(Graph &graph, const Dim &extent, int64_t divisor) {
    graph.require_equal(mod(extent, divisor), 0,
                        fmt::format("an extent is {}, expected a multiple of {}", extent.text(), divisor));
    return floor_div(extent, divisor);
}

void lower_depth_to_space(OnnxNode &node) {
    const Blocks blocks(node);
    const Tensor x = node.input(0);
    const Shape &in = x.shape();
    const int64_t size = blocks.size;
    const Dim channels = exact_quotient(node.graph(), in[1], size * size);
    node.set_output(0, node.graph().map({in[0], channels, in[2] * size, in[3] * size}, [&](const std::vector<Dim> &at) {
        const Dim cell = mod(at[2], size) * size + mod(at[3], size);
        const Dim channel = blocks.channel_first ? at[1] * (size * size) + cell : cell * channels + at[1];
        return x(Shape{at[0], channel, floor_div(at[2], size), floor_div(at[3], size)});
    }));
}

void lower_space_to_depth(OnnxNode &node) {
    Graph &graph = node.graph();
    const Blocks blocks(node);
    const Tensor x = node.input(0);
    const Shape &in = x.shape();
    const int64_t size = blocks.size, cells = size * size;
    const Shape shape = {in[0], in[1] * cells, exact_quotient(graph, in[2], size), exact_quotient(graph, in[3], size)};
    node.set_output(0, graph.map(shape, [&](const std::vector<Dim> &at) {
        const Dim cell = blocks.channel_first ? mod(at[1], cells) : floor_div(at[1], in[1]);
        const Dim channel = blocks.channel_first ? floor_div(at[1], cells) : mod(at[1], in[1]);
        return x(Shape{at[0], channel, at[2] * size + floor_div(cell, size), at[3] * size + mod(cell, size)});
    }));
}

const OperatorFamily family("Reshaping", {
                                             {"DepthToSpace", lower_depth_to_space},
                                             {"Dropout", lower_dropout, "Not in training mode"},
                                             {"Flatten", lower_flatten},
                                             {"Identity", lower_identity},
                                             {"Reshape", lower_reshape},
                                             {"SpaceToDepth", lower_space_to_depth},
                                             {"Squeeze", lower_squeeze, "Needs axes if a free dimension may be 1"},
                                             {"Transpose", lower_transpose},
                                             {"Unsqueeze", lower_unsqueeze},
                                         });

} // namespace
} // namespace quench
