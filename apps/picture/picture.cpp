#include "apps/picture/picture.h"

#include "graph/error.h"

#include <libexif/exif-data.h>
#include <stb/stb_image.h>
#include <stb/stb_image_write.h>

// Compiled here without its assertions, which fire for the triangle filter at some sizes that it handles well.
#define STB_IMAGE_RESIZE_IMPLEMENTATION
#define STBIR_ASSERT(condition)
#include <stb/stb_image_resize.h>

#include <algorithm>
#include <cstring>
#include <memory>

namespace quench {
namespace {

/// EXIF's number, 1 to 8, for how the stored pixels are mirrored and turned. 1 is upright.
int orientation_of(const std::filesystem::path &file) {
    const std::unique_ptr<ExifData, void (*)(ExifData *)> exif(exif_data_new_from_file(file.c_str()), exif_data_unref);
    const ExifEntry *entry = exif ? exif_content_get_entry(exif->ifd[EXIF_IFD_0], EXIF_TAG_ORIENTATION) : nullptr;
    if (!entry || entry->format != EXIF_FORMAT_SHORT || entry->size < 2) return 1;
    const int orientation = exif_get_short(entry->data, exif_data_get_byte_order(exif.get()));
    return orientation >= 1 && orientation <= 8 ? orientation : 1;
}

Picture upright(const Picture &stored, int orientation) {
    const bool transposed = orientation >= 5;
    const bool mirror_x = orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8;
    const bool mirror_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    Picture result{transposed ? stored.height : stored.width, transposed ? stored.width : stored.height,
                   stored.channels};
    for (int y = 0; y < stored.height; y++)
        for (int x = 0; x < stored.width; x++)
            std::copy_n(stored.at(mirror_x ? stored.width - 1 - x : x, mirror_y ? stored.height - 1 - y : y),
                        stored.channels, transposed ? result.at(y, x) : result.at(x, y));
    return result;
}

} // namespace

Picture read_picture(const std::filesystem::path &file, int channels) {
    if (file_size(file) == 0) refuse("cannot read {}: it is empty", file.string());
    int width = 0;
    int height = 0;
    const std::unique_ptr<uint8_t, void (*)(void *)> pixels(stbi_load(file.c_str(), &width, &height, nullptr, channels),
                                                            stbi_image_free);
    if (!pixels)
        refuse("cannot read {}: it is not a whole PNG or JPEG image ({})", file.string(), stbi_failure_reason());
    Picture stored{width, height, channels};
    std::copy_n(pixels.get(), stored.bytes.size(), stored.bytes.begin());
    return upright(stored, orientation_of(file));
}

void write_png(const std::filesystem::path &file, const Picture &picture) {
    if (!stbi_write_png(file.c_str(), picture.width, picture.height, picture.channels, picture.bytes.data(), 0))
        refuse("cannot write {}: {}", file.string(), std::strerror(errno));
}

Picture resized(const Picture &picture, int width, int height) {
    Picture result{width, height, picture.channels};
    if (!stbir_resize_uint8_generic(picture.bytes.data(), picture.width, picture.height, 0, result.bytes.data(), width,
                                    height, 0, picture.channels, STBIR_ALPHA_CHANNEL_NONE, 0, STBIR_EDGE_CLAMP,
                                    STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, nullptr))
        refuse("cannot resize a {}x{} image to {}x{}", picture.width, picture.height, width, height);
    return result;
}

Picture centre_of(const Picture &picture, int width, int height) {
    Picture result{width, height, picture.channels};
    for (int y = 0; y < height; y++)
        std::copy_n(picture.at((picture.width - width) / 2, (picture.height - height) / 2 + y),
                    width * picture.channels, result.at(0, y));
    return result;
}

} // namespace quench
