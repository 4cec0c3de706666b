// Arrays from the ways that ONNX stores tensors.
#pragma once
#include "graph/array.h"

#include <filesystem>

namespace onnx {
class TensorProto;
class SparseTensorProto;
} // namespace onnx

namespace quench {

/// External data must lie in the folder of `file`, the file that holds the tensor. Packed integers are widened.
Array array_of(const onnx::TensorProto &tensor, const std::filesystem::path &file);
Array array_of(const onnx::SparseTensorProto &tensor, const std::filesystem::path &file);

} // namespace quench
