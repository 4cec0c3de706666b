// ONNX's element types (TensorProto.DataType) and ours.
#pragma once
#include "graph/type.h"

#include <string>

namespace quench {

struct ElementType {
    Type type;
    int narrow_bits = 0; ///< 4 or 2 for the packed integers, which we keep one to a byte
};

/// Refuses the types that Quench lacks.
ElementType element_type_of(int64_t onnx_type);
int onnx_type_of(ElementType type);

} // namespace quench
