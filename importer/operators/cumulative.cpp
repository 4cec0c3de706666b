// Running sums and products.
#include "importer/operators/operands.h"
#include "importer/operators/routines.h"

namespace quench {
namespace {

template <bool multiply> void lower_cumulative(OnnxNode &node) {
    Graph &graph = node.graph();
    const Tensor x = node.input(0);
    const std::optional<int64_t> given = dim_input(node, 1, "axis").constant();
    if (!given) refuse("axis depends on a free dimension, expected a constant");
    const int axis = resolve_axis(*given, x.rank());
    // Totals wrap, so narrow integers need no more than 32 bits.
    const bool is_narrow = is_integer(x.type()) && size_of(x.type()) <= 4;
    const Type type = is_narrow ? Type::s32 : routine_type(x.type());
    const auto flag = [&](std::string_view name) { return node.integer(name, 0) != 0 ? 1 : 0; };
    const Routine routine = {"cumulative",
                             {converted(graph, x, type)},
                             {element_count(part_of(x.shape(), 0, axis)), x.shape()[axis],
                              element_count(part_of(x.shape(), axis + 1, x.rank())), flag("exclusive"), flag("reverse"),
                              multiply ? 1 : 0, routine_type_code(type)}};
    node.set_output(0, converted(graph, graph.routine(type, x.shape(), routine), x.type()));
}

const OperatorFamily family("Running totals",
                            {{"CumProd", lower_cumulative<true>}, {"CumSum", lower_cumulative<false>}});

} // namespace
} // namespace quench
