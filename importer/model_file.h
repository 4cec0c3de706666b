// Reading an ONNX file.
#pragma once
#include <onnx/onnx_pb.h>

#include <filesystem>

namespace quench {

/// Refuses, by cause, a file that is not a whole model.
onnx::ModelProto read_model(const std::filesystem::path &file);

} // namespace quench
