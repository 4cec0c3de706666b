#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <ranges>

namespace quench {

void fuse_elementwise(Graph &graph) {
    Inliner inliner(graph);
    // Last to first, so that the branches of x * f(x) have met by the time x is looked at.
    for (Node *node : inliner.nodes() | std::views::reverse) {
        const Map *map = plain_map(node);
        Node *reader = inliner.sole_reader(node);
        if (!map || node->is_constant || !reader || has_stage(map->formula)) continue;
        if (!plain_map(reader) || !reads_in_place(node, reader)) continue;
        // A widening that has not met its own readers yet will move into them.
        if (!widens_cheaply(*plain_map(reader)) || inliner.is_stored(reader)) inliner.inline_into(node, reader);
    }
}

} // namespace quench
