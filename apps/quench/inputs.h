// The files that a user names as a model's inputs.
#pragma once
#include "apps/host/signature.h"
#include "apps/quench/image.h"

namespace quench {

/// Reads a file for each input, in order. Says on stderr how each image became a tensor.
std::vector<Array> read_inputs(const Signature &signature, const std::vector<std::filesystem::path> &files,
                               const ImageOptions &options);

} // namespace quench
