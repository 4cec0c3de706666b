#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <algorithm>
#include <ranges>

namespace quench {
namespace {

/// Whether `reader` takes each element of a plain matrix product once, and only numbers its rows with other axes.
bool regroups_rows(const Node &layer, const Product &product, const Node &reader) {
    const std::vector<Formula> loads = loads_of(&layer, &reader);
    if (!product.windows.empty() || product.batch_axes > 0 || product.channel_axis + 1 != std::ssize(layer.shape) ||
        reader.shape.size() < 2 || reader.shape.back() != layer.shape.back() || loads.size() != 1 ||
        element_count(reader.shape) != element_count(layer.shape))
        return false;
    const std::vector<Dim> &indices = std::get<Map>(reader.definition).indices;
    return std::ranges::equal(loads[0]->operands, indices_at(layer.shape, flat_position(reader.shape, indices)),
                              [](const Formula &index, const Dim &in_order) { return index.dim() == in_order; });
}

Product with_rows_of(Graph &graph, Product product, Shape shape) {
    shape.back() = product.input.shape().back();
    product.input = reshape(graph, product.input, shape);
    product.channel_axis = int(shape.size()) - 1;
    return product;
}

} // namespace

void fuse_epilogues(Graph &graph) {
    Inliner inliner(graph);
    // Of two products that meet in a sum the later one takes it, so that neither has to move.
    for (Node *node : inliner.nodes() | std::views::reverse) {
        const Map *map = std::get_if<Map>(&node->definition);
        Node *reader = inliner.sole_reader(node);
        if (!map || !map->product || !reader) continue;
        Map *epilogue = plain_map(reader);
        if (!epilogue || has_stage(epilogue->formula)) continue;
        const bool is_in_place = reads_in_place(node, reader);
        if (!is_in_place && (epilogue->formula->op == Op::load || !regroups_rows(*node, *map->product, *reader))) continue;
        if (widens_cheaply(*epilogue) && !inliner.is_stored(reader)) continue;
        if (!inliner.inline_into(node, reader)) continue;
        graph.origins = reader->origins;
        epilogue->product = is_in_place ? map->product : with_rows_of(graph, *map->product, reader->shape);
    }
}

} // namespace quench
