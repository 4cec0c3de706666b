#include "importer/model_limits.h"

#include "graph/error.h"
#include "runtime/types.h"

#include <algorithm>

namespace quench {

void check_nesting(int depth) {
    constexpr int limit = 24;
    if (depth <= limit) return;
    throw LimitPassed(fmt::format("subgraphs and functions nest more than {} deep, or a function calls itself", limit));
}

void check_node_count(double count) {
    constexpr int limit = 1'000'000;
    if (count <= limit) return;
    throw LimitPassed(fmt::format("the model has more than {} nodes, with functions and loops expanded", limit));
}

void check_shape_limits(const Shape &shape) {
    if (shape.size() > QUENCH_MAX_RANK) refuse("rank is {}, the limit is {}", shape.size(), QUENCH_MAX_RANK);
    double least_count = 1;
    for (const Dim &extent : shape) {
        if (extent.upper_bound() < 0) refuse("shape {} has a negative extent", text_of(shape));
        // An empty tensor is held to the limit too, so that no product of its extents overflows.
        least_count *= double(std::max<int64_t>(extent.lower_bound(), 1));
    }
    if (least_count > double(max_elements)) {
        refuse("shape {} is too large, the limit is {} elements", text_of(shape), max_elements);
    }
}

} // namespace quench
