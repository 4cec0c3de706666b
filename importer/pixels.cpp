#include "importer/pixels.h"

#include "graph/error.h"

#include <algorithm>
#include <cmath>

namespace quench {
namespace {

std::vector<float> per_channel(std::vector<float> values, int channels, float usual, std::string_view option) {
    if (values.size() <= 1) values.assign(channels, values.empty() ? usual : float(values[0]));
    if (std::ssize(values) != channels)
        refuse("{} has {} values, but the image has {} channel{}", option, values.size(), channels,
               channels == 1 ? "" : "s");
    if (!std::ranges::all_of(values, [](float value) { return std::isfinite(value); }))
        refuse("{} must be finite", option);
    return values;
}

Dim row_stride(Graph &graph, const std::string &input, const Dim &row_bytes, std::optional<Range> given) {
    Range range = given.value_or(Range{.min = row_bytes.lower_bound(), .typical = row_bytes.typical()});
    range.typical = std::clamp(std::max(range.typical, row_bytes.typical()), range.min, range.max);
    const Dim stride = range.min == range.max ? Dim(range.min) : graph.free_dim(row_stride_name(input), range);
    graph.require_at_most(
        row_bytes, stride,
        fmt::format("{} must be at least a row's {} bytes", row_stride_name(input), row_bytes.text()));
    return stride;
}

} // namespace

Normalization Normalization::for_channels(int channels) const {
    return {per_channel(mean, channels, 0, "--mean"), per_channel(deviation, channels, 1, "--std"), bgr};
}

std::optional<ImageAxes> image_axes(const std::vector<int64_t> &extents) {
    const int first = int(extents.size()) - 3;
    if (first != 0 && first != 1) return std::nullopt;
    for (const int channels : {3, 1}) {
        if (extents[first] == channels) return ImageAxes{first, first + 1, channels};
        if (extents[first + 2] == channels) return ImageAxes{first + 2, first, channels};
    }
    return std::nullopt;
}

std::optional<ImageAxes> image_axes(const Shape &shape) {
    std::vector<int64_t> extents;
    for (const Dim &extent : shape) extents.push_back(extent.constant().value_or(-1));
    return image_axes(extents);
}

std::string row_stride_name(const std::string &input) { return input + "_row_stride"; }

Tensor pixel_input(Graph &graph, const std::string &name, const Shape &shape, const PixelFormat &format,
                   std::optional<Range> stride) {
    const ImageAxes axes = image_axes(shape).value();
    if ((format.order == PixelOrder::grey) != (axes.channels == 1))
        refuse("its shape {} needs --pixels {}", text_of(shape), axes.channels == 1 ? "grey" : "rgb or bgr");
    const Normalization normalization = format.normalization.for_channels(axes.channels);
    const bool reversed = (format.order == PixelOrder::bgr) != normalization.bgr;

    const bool batched = shape.size() == 4;
    const Dim row_bytes = shape[axes.row_axis + 1] * axes.channels;
    const Tensor bytes = graph.input(
        name, Type::u8, {batched ? shape[0] : 1, shape[axes.row_axis], row_stride(graph, name, row_bytes, stride)});
    const Tensor mean = graph.constant(Array::of(Type::f32, {axes.channels}, normalization.mean));
    const Tensor deviation = graph.constant(Array::of(Type::f32, {axes.channels}, normalization.deviation));

    return graph.map(shape, [&](const std::vector<Dim> &at) {
        const std::vector<Dim> channel = {at[axes.channel_axis]};
        const Dim column =
            at[axes.row_axis + 1] * axes.channels + (reversed ? axes.channels - 1 - channel[0] : channel[0]);
        const Formula pixel = bytes(std::vector<Dim>{batched ? at[0] : 0, at[axes.row_axis], column});
        return (cast(Type::f32, pixel) - mean(channel)) / deviation(channel);
    });
}

} // namespace quench
