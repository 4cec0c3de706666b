// Operators that choose elements by their values. The length of most results depends on the data.
#include "importer/operators/operands.h"
#include "importer/operators/reductions.h"
#include "importer/operators/routines.h"

namespace quench {
namespace {

/// A routine's int32 result that holds a count, followed by room for `bound` records.
struct Records {
    Dim count;
    int width;
    Tensor buffer;

    Records(Graph &graph, const Routine &routine, const Dim &bound, int width)
        : width(width), buffer(graph.routine(Type::s32, {bound * width + 1}, routine)) {
        count = bound == 0 ? bound : graph.extent(filled(graph, {}, buffer(Shape{0})), bound);
    }

    Formula field(const Dim &record, const Dim &i = 0) const { return buffer(Shape{record * width + i + 1}); }
};

/// The row-major positions of the elements that are not zero.
Records nonzero_positions(Graph &graph, Tensor x) {
    const Dim count = element_count(x.shape());
    return {graph, {"nonzero", {converted(graph, x, Type::boolean)}, {count}}, count, 1};
}

void lower_nonzero(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0);
    const Records positions = nonzero_positions(graph, x);
    std::vector<Tensor> rows;
    for (int axis = 0; axis < x.rank(); axis++) {
        const Formula stride = cast(Type::s32, element_count(part_of(x.shape(), axis + 1, x.rank())));
        rows.push_back(graph.map({1, positions.count}, [&](const std::vector<Dim> &at) {
            return cast(Type::s64, positions.field(at[1]) / stride % cast(Type::s32, x.shape()[axis]));
        }));
    }
    node.set_output(0, rows.empty() ? filled(graph, {0, positions.count}, Dim(0)) : graph.concat(rows, 0));
}

void lower_compress(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor input = node.input(0), condition = node.input(1);
    const Tensor x = node.has("axis") ? input : reshape(graph, input, {element_count(input.shape())});
    const int axis = resolve_axis(node.integer("axis", 0), x.rank());
    if (condition.rank() != 1) refuse("condition has shape {}, expected rank 1", text_of(condition.shape()));
    const Records positions =
        nonzero_positions(graph, slice_axis(graph, condition, 0, 0, min(condition.shape()[0], x.shape()[axis])));
    node.set_output(0, graph.map(with_axis(x.shape(), axis, positions.count), [&](const std::vector<Dim> &at) {
        return element_along(x, at, axis, positions.field(at[axis]));
    }));
}

/// The value of an integer input with one element, if it follows from constants and shapes.
std::optional<Dim> known_count(const OnnxNode &node, int i, std::string_view role) {
    const Tensor x = node.input(i);
    only_element(x, role);
    if (!x.dims()) return {};
    return dim_input(node, i, role);
}

Dim top_k_count(OnnxNode &node, const Dim &extent) {
    Graph &graph = node.graph();
    const std::optional<Dim> k = node.has("k") ? Dim(node.integer("k")) : known_count(node, 1, "K");
    if (!k) {
        const Formula wanted = clamp(cast(Type::s64, node.input(1).scalar()), -1, max_elements);
        return graph.extent(filled(graph, {}, cast(Type::s32, wanted)), extent);
    }
    const std::string message = fmt::format("K is {}, expected 0 to {}", k->text(), extent.text());
    require_valid_shape(graph, {*k}, message);
    graph.require_at_most(*k, extent, message);
    return *k;
}

/// Of the `k` best elements along an axis, in their order.
Tensor best_positions(Graph &graph, Tensor x, int axis, const Dim &k, bool largest) {
    // A reduction would skip NaN.
    if (k == 1 && !is_float(x.type()))
        return position_of_extreme(graph, largest ? Op::maximum : Op::minimum, x, axis, false);
    const Type type = routine_type(x.type());
    const int last = x.rank() - 1;
    const Tensor keys = elementwise(graph, move_axis(graph, x, axis, last), [&](const Formula &value) {
        return value.type() == Type::u64 ? cast(type, value) ^ lowest(Type::s64) : cast(type, value);
    });
    const Dim rows = element_count(part_of(keys.shape(), 0, last)), extent = x.shape()[axis];
    const Routine routine = {
        "top_k", {keys}, {rows, extent, k, int(largest), routine_type_code(type)}, min(extent, k * 8) * 32};
    return move_axis(graph, graph.routine(Type::s32, with_axis(keys.shape(), last, k), routine), last, axis);
}

void lower_top_k(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0);
    const int axis = resolve_axis(node.integer("axis", -1), x.rank());
    const Tensor positions =
        best_positions(graph, x, axis, top_k_count(node, x.shape()[axis]), node.integer("largest", 1) != 0);
    node.set_output(0, graph.map(positions.shape(), [&](const std::vector<Dim> &at) {
        return element_along(x, at, axis, positions(at));
    }));
    if (node.wants_output(1)) node.set_output(1, converted(graph, positions, Type::s64));
}

void lower_non_max_suppression(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor boxes = node.input(0), scores = node.input(1);
    if (scores.rank() != 3) refuse("scores has shape {}, expected [batch, classes, boxes]", text_of(scores.shape()));
    const Dim batch = scores.shape()[0], classes = scores.shape()[1], count = scores.shape()[2];
    require_same_shape(graph, boxes.shape(), {batch, count, 4}, "boxes");

    constexpr std::string_view limit_role = "max_output_boxes_per_class";
    const Dim most = node.optional_input(2) ? known_count(node, 2, limit_role).value_or(count) : 0;
    const Dim per_class = most.lower_bound() >= max_elements ? count : min(max(most, 0), count);
    const Formula limit = cast(Type::s32, clamp(scalar_input(node, 2, limit_role, Dim(0)), 0, Formula(per_class)));
    const Formula zero = literal(Type::f32, 0);
    const int centred = node.integer("center_point_box", 0) != 0 ? 1 : 0, thresholded = node.optional_input(4) ? 1 : 0;
    const Routine routine = {"non_max_suppression",
                             {boxes, scores, filled(graph, {}, limit),
                              filled(graph, {}, scalar_input(node, 3, "iou_threshold", zero)),
                              filled(graph, {}, scalar_input(node, 4, "score_threshold", zero))},
                             {batch, classes, count, centred, thresholded},
                             count * 16 + per_class * 20};
    const Records selected(graph, routine, batch * classes * per_class, 3);
    node.set_output(0, graph.map({selected.count, 3}, [&](const std::vector<Dim> &at) {
        return cast(Type::s64, selected.field(at[0], at[1]));
    }));
}

const OperatorFamily family("Selection",
                            {
                                {"Compress", lower_compress},
                                {"NonMaxSuppression", lower_non_max_suppression, "Of equal scores the first box wins"},
                                {"NonZero", lower_nonzero},
                                {"TopK", lower_top_k, "Always sorted. NaN is greater than every number"},
                            });

} // namespace
} // namespace quench
