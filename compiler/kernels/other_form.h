#pragma once
#include "graph/graph.h"

namespace quench {

/// A product that is computed in the place of a layer of the model, as it is faster on some target.
struct OtherForm {
    Tensor layer;
    Tensor result; ///< the original's elements: `layer` itself, or a map of it
};

} // namespace quench
