// What a name in an ONNX graph stands for.
#pragma once
#include "graph/graph.h"

namespace quench {

struct Value {
    Tensor tensor = {};  ///< empty if the value is omitted or has failed
    int narrow_bits = 0; ///< see ElementType
    bool failed = false; ///< its node, or one before it, has been reported
};

} // namespace quench
