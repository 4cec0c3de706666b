#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <ranges>

namespace quench {

void fuse_epilogues(Graph &graph) {
    Inliner inliner(graph);
    // Of two products that meet in a sum the later one takes it, so that neither has to move.
    for (Node *node : inliner.nodes() | std::views::reverse) {
        const Map *map = std::get_if<Map>(&node->definition);
        Node *reader = inliner.sole_reader(node);
        if (!map || !map->product || !reader) continue;
        Map *epilogue = plain_map(reader);
        if (!epilogue || has_stage(epilogue->formula) || !reads_in_place(node, reader)) continue;
        if (widens_cheaply(*epilogue) && !inliner.is_stored(reader)) continue;
        if (inliner.inline_into(node, reader)) epilogue->product = map->product;
    }
}

} // namespace quench
