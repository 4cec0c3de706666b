// Walking back through the graph that is being built.
#pragma once
#include "graph/graph.h"

namespace quench {

/// The roots and all that they read, in the order of their creation. The walk leaves out each node that `stops` it.
std::vector<Node *> nodes_behind(const std::vector<Tensor> &roots, const std::function<bool(const Node *)> &stops = {});

} // namespace quench
