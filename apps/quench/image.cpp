#include "apps/quench/image.h"

#include "apps/host/harness.h"
#include "apps/picture/picture.h"

#include <algorithm>
#include <cmath>

namespace quench {
namespace {

ImageAxes axes_of(const quench_tensor_info &wanted) {
    const auto axes = image_axes(std::vector<int64_t>(wanted.shape, wanted.shape + std::max(wanted.rank, 0)));
    const bool one_item = wanted.rank == 3 || wanted.shape[0] <= 1;
    if (axes && one_item && (wanted.type == QUENCH_FLOAT32 || wanted.type == QUENCH_UINT8)) return *axes;
    refuse("input '{}' is {} {}, which an image cannot fill: that takes float32 or uint8, as [1, C, H, W] or "
           "[1, H, W, C] with 1 or 3 channels. Pass a .npy file, or set the shape with --shape",
           wanted.name, facts_of(wanted.type).name, text_of_extents(wanted.shape, wanted.rank).text);
}

Picture fit(Picture picture, int width, int height, double crop, std::vector<std::string> &steps) {
    if (crop > 0) {
        const double zoom = crop * std::min(double(picture.width) / width, double(picture.height) / height);
        const auto scaled = [&](int extent) { return std::max(1, int(std::lround(extent * zoom))); };
        picture = centre_of(picture, scaled(width), scaled(height));
        steps.push_back(fmt::format("cut to the central {}x{}", picture.width, picture.height));
    }
    if (picture.width == width && picture.height == height) return picture;
    steps.push_back(fmt::format("resized to {}x{}", width, height));
    return resized(picture, width, height);
}

} // namespace

PreparedImage prepare_image(const std::filesystem::path &file, const quench_tensor_info &wanted,
                            const ImageOptions &options) {
    const auto [channel_axis, row_axis, channels] = axes_of(wanted);
    const bool bytes = wanted.type == QUENCH_UINT8;
    if (bytes && !(options.normalization.mean.empty() && options.normalization.deviation.empty()))
        refuse("input '{}' is uint8 and takes pixels as they are; leave out --preset, --mean and --std", wanted.name);
    const auto [mean, deviation, bgr] = options.normalization.for_channels(channels);

    const Picture original = read_picture(file, channels);
    std::vector<std::string> steps{fmt::format("{}x{}", original.width, original.height)};
    const auto extent = [&](int axis, int own) { return wanted.shape[axis] < 0 ? own : int(wanted.shape[axis]); };
    const int height = extent(row_axis, original.height);
    const int width = extent(row_axis + 1, original.width);
    const Picture picture = fit(original, width, height, options.crop, steps);

    const bool planar = channel_axis < row_axis;
    const size_t pixels = size_t(width) * height;
    std::vector<float> values(pixels * channels);
    for (size_t pixel = 0; pixel < pixels; pixel++)
        for (int c = 0; c < channels; c++) {
            const float value = picture.bytes[pixel * channels + (bgr ? channels - 1 - c : c)];
            values[planar ? c * pixels + pixel : pixel * channels + c] = (value - mean[c]) / deviation[c];
        }

    std::vector<int64_t> shape(wanted.rank, 1);
    shape[channel_axis] = channels;
    shape[row_axis] = height;
    shape[row_axis + 1] = width;
    steps.emplace_back(channels == 1 ? "grey" : bgr ? "BGR" : "RGB");
    if (!bytes)
        steps.push_back(fmt::format("(pixel - [{}]) / [{}]", fmt::join(mean, ", "), fmt::join(deviation, ", ")));
    steps.push_back(fmt::format("as {} [{}]", facts_of(wanted.type).name, fmt::join(shape, ", ")));
    return {Array::of(Type(wanted.type), shape, values), fmt::to_string(fmt::join(steps, ", "))};
}

} // namespace quench
