#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <algorithm>
#include <ranges>

namespace quench {
namespace {

/// The tensor that `tensor` is a copy of, or itself.
Tensor source_of(Tensor tensor) {
    const Map *map = plain_map(tensor.node());
    const bool copies = map && map->formula->op == Op::load && reads_in_place(map->formula->tensor, tensor.node());
    return copies ? source_of(Tensor(map->formula->tensor)) : tensor;
}

} // namespace

void inline_moves(Graph &graph) {
    Inliner inliner(graph);
    for (Node *node : inliner.nodes()) {
        const Map *map = plain_map(node);
        if (!map || !is_move(map->formula)) continue;
        // A rearranged constant is best rearranged once; one that is broadcast is best left small.
        const bool grows = map->formula->op != Op::load ||
                           element_count(map->formula->tensor->shape).typical() < element_count(node->shape).typical();
        if (node->is_constant && (!grows || map->formula->op > Op::load)) continue;
        for (Node *reader : inliner.readers(node)) {
            if (!reader->is_constant) inliner.inline_into(node, reader);
        }
    }
    for (Port &output : graph.outputs) output.tensor = source_of(output.tensor);
    for (Node *node : inliner.nodes()) {
        if (auto *map = std::get_if<Map>(&node->definition); map && map->product) {
            map->product->input = source_of(map->product->input);
        } else if (auto *concat = std::get_if<Concat>(&node->definition)) {
            for (Tensor &part : concat->parts) part = source_of(part);
        }
    }
}

} // namespace quench
