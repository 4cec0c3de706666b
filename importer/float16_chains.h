// Computes chains of float16 operators in float32, as nodes are lowered.
//
// Every node still gets its float16 result. Beside it we remember the float32 value that it was rounded from, and the
// next operator of the chain reads that. Roundings that nobody reads are never computed.
#pragma once
#include "importer/proto_node.h"

#include <unordered_map>

namespace onnx {
class OpSchema;
} // namespace onnx

namespace quench {

class Float16Chains {
public:
    /// Calls `lower`, with float32 in place of the float16 inputs that must have the first output's type.
    void lower(ProtoNode &node, const onnx::OpSchema *schema, const std::function<void()> &lower);

private:
    std::unordered_map<const Node *, Tensor> unrounded_;
};

} // namespace quench
