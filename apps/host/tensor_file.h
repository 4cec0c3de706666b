// Tensors that people saved: .npy and .pb.
#pragma once
#include "graph/array.h"

#include <filesystem>

namespace quench {

/// In lower case, with its dot.
std::string extension_of(const std::filesystem::path &file);

Array read_tensor_file(const std::filesystem::path &file);

} // namespace quench
