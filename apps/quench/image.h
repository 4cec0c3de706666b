// How a PNG or JPEG file becomes an input tensor.
#pragma once
#include "importer/pixels.h"
#include "runtime/types.h"

#include <filesystem>

namespace quench {

struct ImageOptions {
    Normalization normalization;
    /// If not 0, the centre is cut out, with the tensor's proportions, and covers this share of the tighter side.
    /// Otherwise the whole image is stretched.
    double crop = 0;
};

struct PreparedImage {
    Array array;
    std::string steps; ///< what was applied, for the user
};

/// `wanted` must be float32 or uint8, with 1 or 3 channels before or after its rows and columns. A free height or
/// width becomes the image's own.
PreparedImage prepare_image(const std::filesystem::path &file, const quench_tensor_info &wanted,
                            const ImageOptions &options);

} // namespace quench
