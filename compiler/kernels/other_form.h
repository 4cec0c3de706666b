#pragma once
#include "graph/graph.h"

namespace quench {

/// A product that is computed in the place of a layer of the model, as it is faster on some target.
struct OtherForm {
    Tensor layer;
    Tensor result; ///< the original's elements: `layer` itself, or a map of it

    // Pixels that change places are best moved whole, with their channels last.
    Tensor copy_by_pixels = {}; ///< a map that `layer` reads, and that moves them
    bool result_moves_pixels = false;
};

} // namespace quench
