// Calls of ONNX functions.
#pragma once
#include <onnx/onnx_pb.h>

namespace quench {

/// Replaces the body's references to attributes by those of `call`, or else by the function's defaults.
void bind_attributes(onnx::FunctionProto &function, const onnx::NodeProto &call);

} // namespace quench
