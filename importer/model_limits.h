// The limits on a model. docs/models.md states them.
#pragma once
#include "graph/dim.h"

#include <stdexcept>

namespace quench {

/// What protobuf can read.
constexpr int64_t max_file_bytes = std::numeric_limits<int32_t>::max();

/// Ends the import at once, unlike a Refusal, as carrying on could take for ever.
struct LimitPassed : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// These two throw LimitPassed. `depth` counts subgraphs and functions within each other.
void check_nesting(int depth);
void check_node_count(double count);

/// Refuses a shape of too high a rank, with a negative extent, or that is sure to have too many elements.
void check_shape_limits(const Shape &shape);

} // namespace quench
