#include "importer/ancestors.h"

#include <algorithm>
#include <unordered_set>

namespace quench {

std::vector<Node *> nodes_behind(const std::vector<Tensor> &roots, const std::function<bool(const Node *)> &stops) {
    std::vector<Node *> nodes;
    std::unordered_set<const Node *> seen;
    const auto reach = [&](Node *node) {
        if (seen.insert(node).second && !(stops && stops(node))) nodes.push_back(node);
    };
    for (const Tensor &root : roots) reach(root.node());
    for (size_t next = 0; next < nodes.size();) std::ranges::for_each(operands_of(*nodes[next++]), reach);
    std::ranges::sort(nodes, {}, &Node::id);
    return nodes;
}

} // namespace quench
