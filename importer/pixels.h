// How the bytes of an image become the floats that a model takes.
#pragma once
#include "graph/graph.h"

namespace quench {

/// A channel's value is (pixel - mean) / deviation in float32, where a pixel is 0 to 255.
struct Normalization {
    std::vector<float> mean, deviation; ///< none, one, or one for each channel in the model's order
    bool bgr = false;                   ///< the model wants blue first

    /// With a value for each channel. Refuses any other count, and values that are not finite.
    Normalization for_channels(int channels) const;
};

/// Where an image's axes are in [N,] C, H, W or [N,] H, W, C. Columns follow rows.
struct ImageAxes {
    int channel_axis, row_axis;
    int channels; ///< 1 or 3
};

/// An extent that is not fixed is -1.
std::optional<ImageAxes> image_axes(const std::vector<int64_t> &extents);
std::optional<ImageAxes> image_axes(const Shape &shape);

/// The bytes of one pixel, as a camera gives them.
enum class PixelOrder : uint8_t { rgb, bgr, grey };

struct PixelFormat {
    PixelOrder order;
    Normalization normalization;
};

/// The free dimension that holds the bytes from one row of a pixel input to the next.
std::string row_stride_name(const std::string &input);

/// Adds the input uint8 [N, rows, row stride] to the graph, and returns the float32 image of `shape` that it stands
/// for. `stride` is the row stride's range, if the user gave one.
Tensor pixel_input(Graph &graph, const std::string &name, const Shape &shape, const PixelFormat &format,
                   std::optional<Range> stride);

} // namespace quench
