// Operators that read or write at positions given by a tensor.
#include "importer/operators/indexing.h"

#include "importer/operators/operands.h"
#include "importer/operators/reductions.h"
#include "importer/operators/routines.h"

#include <algorithm>

namespace quench {
namespace {

/// For indices that follow from constants and shapes. A progression becomes a Dim, which needs no table.
Positions known_positions(Graph &graph, const Shape &shape, std::vector<Dim> indices, const Dim &extent) {
    for (Dim &index : indices) {
        const auto message = [&] {
            return fmt::format("an index is {}, expected one within an axis of extent {}", index.text(), extent.text());
        };
        if (index.lower_bound() >= max_elements || index.upper_bound() < -max_elements) throw Refusal(message());
        if (!provably_at_most(index + 1, extent)) graph.require_at_most(index + 1, extent, message());
        if (!provably_at_most(-extent, index)) graph.require_at_most(-extent, index, message());
        index = index + extent * min(max(-index, 0), 1);
    }
    const Dim step = indices.size() > 1 ? indices[1] - indices[0] : 0;
    if (std::ranges::adjacent_find(indices, [&](const Dim &a, const Dim &b) { return b - a != step; }) ==
        indices.end()) {
        return [shape, step, first = indices[0]](const std::vector<Dim> &at) {
            return Formula(first + flat_position(shape, at) * step);
        };
    }
    return {};
}

void lower_gather(OnnxNode &node) {
    const Tensor x = node.input(0);
    node.set_output(0, gather(node.graph(), x.shape(), node.input(1), node.integer("axis", 0), x));
}

/// The element of the data that each index of GatherElements or ScatterElements names.
std::function<Indices(const std::vector<Dim> &)> element_targets(OnnxNode &node) {
    const Tensor x = node.input(0), indices = node.input(1);
    const int axis = resolve_axis(node.integer("axis", 0), x.rank());
    const std::string message = fmt::format("indices of shape {} do not lie within data of shape {}",
                                            text_of(indices.shape()), text_of(x.shape()));
    if (indices.rank() != x.rank()) throw Refusal(message);
    for (int other = 0; other < x.rank(); other++) {
        if (other != axis) node.graph().require_at_most(indices.shape()[other], x.shape()[other], message);
    }
    return [axis, positions = positions_of(node.graph(), indices, x.shape()[axis])](const std::vector<Dim> &at) {
        Indices target(at.begin(), at.end());
        target[axis] = positions(at);
        return target;
    };
}

void lower_gather_elements(OnnxNode &node) {
    const auto targets = element_targets(node);
    node.set_output(0, node.graph().map(node.input(1).shape(),
                                        [&](const std::vector<Dim> &at) { return node.input(0)(targets(at)); }));
}

/// The tuples along the last axis of the indices of GatherND or ScatterND, each of which names a slice of the data.
struct Tuples {
    Shape shape; ///< of the indices, without their last axis
    Shape slice_shape;
    int batch_axes = 0;
    std::vector<Positions> coordinates;

    explicit Tuples(OnnxNode &node) {
        Graph &graph = node.graph();
        const Tensor x = node.input(0), indices = node.input(1);
        require_rank_at_least(indices, 1, "indices");
        const int last = indices.rank() - 1;
        const int64_t batch = node.integer("batch_dims", 0), length = indices.shape()[last].constant().value_or(-1);
        if (batch < 0 || batch > last) refuse("batch_dims is {}, expected 0 to {}", batch, last);
        if (length < 0 || batch + length > x.rank()) {
            refuse("the last extent of indices is {}, expected a constant of at most {}", indices.shape()[last].text(),
                   x.rank() - batch);
        }
        batch_axes = int(batch);
        shape = part_of(indices.shape(), 0, last);
        slice_shape = part_of(x.shape(), int(batch + length), x.rank());
        require_same_shape(graph, part_of(shape, 0, batch_axes), part_of(x.shape(), 0, batch_axes),
                           "the batch of indices");
        for (int i = 0; i < length; i++) {
            const Tensor column =
                graph.map(shape, [&](const std::vector<Dim> &at) { return indices(joined({at, {i}})); });
            coordinates.push_back(positions_of(graph, column, x.shape()[batch + i]));
        }
    }

    /// The leading indices of the slice that the tuple at `at` names.
    Indices target(const std::vector<Dim> &at) const {
        Indices indices(at.begin(), at.begin() + batch_axes);
        for (const Positions &coordinate : coordinates) indices.push_back(coordinate(at));
        return indices;
    }
};

void lower_gather_nd(OnnxNode &node) {
    const Tuples tuples(node);
    const int rank = int(tuples.shape.size());
    node.set_output(0, node.graph().map(joined({tuples.shape, tuples.slice_shape}), [&](const std::vector<Dim> &at) {
        Indices source = tuples.target(part_of(at, 0, rank));
        source.insert(source.end(), at.begin() + rank, at.end());
        return node.input(0)(source);
    }));
}

void lower_scatter_elements(OnnxNode &node) {
    node.set_output(0, scatter(node, node.input(0), node.input(2), node.input(1).shape(), {}, element_targets(node)));
}

void lower_scatter_nd(OnnxNode &node) {
    const Tuples tuples(node);
    const auto target = [&](const std::vector<Dim> &at) { return tuples.target(at); };
    node.set_output(0, scatter(node, node.input(0), node.input(2), tuples.shape, tuples.slice_shape, target));
}

void lower_tensor_scatter(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor cache = node.input(0), update = node.input(1);
    const int axis = resolve_axis(node.integer("axis", -2), cache.rank());
    if (axis == 0) refuse("axis is 0, expected an axis after the batch");
    require_rank_at_least(update, cache.rank(), "update");
    const Dim capacity = cache.shape()[axis], length = update.shape()[axis], batch = cache.shape()[0];
    require_same_shape(graph, update.shape(), with_axis(cache.shape(), axis, length), "update");
    graph.require_at_most(length, capacity, "the update is longer than the cache");
    if (length == 0) return node.set_output(0, cache);
    graph.require_at_most(1, length, "the update is empty");
    const bool circular = choice_attribute(node, "mode", {"linear", "circular"}) == "circular";
    const Tensor starts =
        node.optional_input(2) ? converted(graph, node.input(2), Type::s64) : filled(graph, {batch}, Dim(0));
    require_same_shape(graph, starts.shape(), {batch}, "write_indices");
    graph.check(all_true(graph, elementwise(graph, starts, [&](const Formula &start) {
                             return circular ? start >= 0 : (start >= 0) & (start <= Formula(capacity - length));
                         })));
    node.set_output(0, graph.map(cache.shape(), [&](const std::vector<Dim> &at) {
        Formula offset = Formula(at[axis]) - starts(Shape{at[0]});
        if (circular) offset = (offset % capacity + capacity) % capacity;
        const Formula source = clamp(offset, 0, Formula(length - 1));
        return select(equal(source, offset), element_along(update, at, axis, source), cache(at));
    }));
}

void lower_reverse_sequence(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0), lengths = converted(graph, node.input(1), Type::s64);
    const std::vector<int> axes = resolve_axes({node.integer("batch_axis", 1), node.integer("time_axis", 0)}, x.rank());
    const int batch = axes[0], time = axes[1];
    require_same_shape(graph, lengths.shape(), {x.shape()[batch]}, "sequence_lens");
    const Formula longest = x.shape()[time];
    graph.check(
        all_true(graph, elementwise(graph, lengths, [&](const Formula &n) { return (n >= 0) & (n <= longest); })));
    node.set_output(0, graph.map(x.shape(), [&](const std::vector<Dim> &at) {
        const Formula mirrored = clamp(lengths(Shape{at[batch]}), 0, longest) - (at[time] + 1);
        return element_along(x, at, time, select(mirrored < 0, at[time], mirrored));
    }));
}

const OperatorFamily family("Gathering and scattering",
                            {
                                {"Gather", lower_gather},
                                {"GatherElements", lower_gather_elements},
                                {"GatherND", lower_gather_nd},
                                {"ReverseSequence", lower_reverse_sequence},
                                {"Scatter", lower_scatter_elements},
                                {"ScatterElements", lower_scatter_elements, "Of equal indices the last one wins"},
                                {"ScatterND", lower_scatter_nd, "Of equal indices the last one wins"},
                                {"TensorScatter", lower_tensor_scatter},
                            });

} // namespace

Positions positions_of(Graph &graph, Tensor indices, const Dim &extent) {
    const Dim count = element_count(indices.shape());
    if (count == 0) return [](const std::vector<Dim> &) { return Formula(Dim(0)); };
    const std::optional<std::vector<Dim>> known = indices.dims();
    const Tensor wide = converted(graph, indices, Type::s64);
    if (known) {
        if (Positions progression = known_positions(graph, indices.shape(), *known, extent)) return progression;
    } else {
        graph.require_at_most(min(count, 1), extent, "there are indices into an empty axis");
        // Signs are gathered faster than comparisons of 64 bits.
        const Tensor margins = elementwise(graph, wide, [&](const Formula &index) {
            const Formula both = cast(Type::u64, (index + extent) | (Formula(extent - 1) - index));
            return cast(Type::s32, apply(Op::shift_right, {both, literal(Type::u64, 32)}));
        });
        const Tensor least = reduced(graph, Op::minimum, margins, axis_range(0, margins.rank()));
        graph.check(filled(graph, {}, least.scalar() >= 0));
    }
    return elementwise(graph, wide, [&](const Formula &index) {
        // Without a sign, a negative index is larger than its sum with the extent.
        const Formula low = cast(Type::u32, index), last = cast(Type::u32, max(extent - 1, 0));
        return cast(Type::s32, min(min(low, low + cast(Type::u32, extent)), last));
    });
}

Tensor gather(Graph &graph, const Shape &table, Tensor indices, int64_t along,
              const std::function<Formula(const Indices &)> &element) {
    const int rank = int(table.size()), axis = resolve_axis(along, rank), end = axis + indices.rank();
    const Positions positions = positions_of(graph, indices, table[axis]);
    const Shape shape = joined({part_of(table, 0, axis), indices.shape(), part_of(table, axis + 1, rank)});
    return graph.map(shape, [&](const std::vector<Dim> &at) {
        Indices source(at.begin(), at.begin() + axis);
        source.push_back(positions(part_of(at, axis, end)));
        source.insert(source.end(), at.begin() + end, at.end());
        return element(source);
    });
}

Tensor scatter(OnnxNode &node, Tensor x, Tensor updates, const Shape &shape, const Shape &slice_shape,
               const std::function<Indices(const std::vector<Dim> &)> &target) {
    Graph &graph = node.graph();
    require_same_shape(graph, updates.shape(), joined({shape, slice_shape}), "updates");
    const std::vector<std::string_view> reductions = {"none", "add", "mul", "max", "min"};
    const int64_t reduction =
        std::ranges::find(reductions, choice_attribute(node, "reduction", reductions)) - reductions.begin();
    if (x.type() == Type::u64 && reduction > 2)
        refuse("max and min of uint64 are not supported, expected another type");
    const Tensor slices = graph.map(shape, [&](const std::vector<Dim> &at) {
        const Indices indices = target(at);
        Formula flat = literal(Type::s32, 0);
        for (size_t axis = 0; axis < indices.size(); axis++) {
            flat = flat * cast(Type::s32, x.shape()[axis]) + cast(Type::s32, indices[axis]);
        }
        return flat;
    });
    const Type type = reduction == 0 ? x.type() : routine_type(x.type());
    const Routine routine = {"scatter",
                             {converted(graph, x, type), slices, converted(graph, updates, type)},
                             {element_count(x.shape()), element_count(shape), element_count(slice_shape), size_of(type),
                              reduction, routine_type_code(type)}};
    return converted(graph, graph.routine(type, x.shape(), routine), x.type());
}

} // namespace quench
