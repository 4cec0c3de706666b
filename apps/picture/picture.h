// Photos in memory, for the quench command and the examples.
#pragma once
#include <cstdint>
#include <filesystem>
#include <vector>

namespace quench {

/// Rows from the top, of interleaved pixels: grey, or red, green and blue.
struct Picture {
    int width = 0, height = 0, channels = 0;
    std::vector<uint8_t> bytes = std::vector<uint8_t>(size_t(width) * height * channels);

    uint8_t *at(int x, int y) { return &bytes[(size_t(y) * width + x) * channels]; }
    const uint8_t *at(int x, int y) const { return &bytes[(size_t(y) * width + x) * channels]; }
};

/// Reads a PNG or JPEG file of any kind as 1 or 3 channels of 8 bits, upright by its EXIF tag. Alpha is dropped.
Picture read_picture(const std::filesystem::path &file, int channels);
void write_png(const std::filesystem::path &file, const Picture &picture);

/// Bilinear, and smoothed when it shrinks.
Picture resized(const Picture &picture, int width, int height);
Picture centre_of(const Picture &picture, int width, int height);

} // namespace quench
