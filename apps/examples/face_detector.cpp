// Draws a box around each face that YuNet finds, through the C++ interface: face_detector PHOTO RESULT.png
#include "apps/picture/picture.h"
#include "yunet.hpp"

#include <algorithm>
#include <cmath>
#include <iostream>

using quench::Picture;

namespace {

constexpr int width = 320, height = 256; // as in CMakeLists.txt
constexpr float min_score = 0.7F, max_overlap = 0.3F;

struct Face {
    float left, top, right, bottom, score;

    float area() const { return std::max(right - left, 0.F) * std::max(bottom - top, 0.F); }
};

/// YuNet's predictions for a grid of cells, each `stride` pixels wide.
struct Level {
    int stride;
    size_t cells = size_t(width / stride) * (height / stride);
    std::vector<float> cls = std::vector<float>(cells), obj = cls;
    std::vector<float> bbox = std::vector<float>(4 * cells), kps = std::vector<float>(10 * cells);

    void add_faces(std::vector<Face> &faces) const {
        const size_t columns = width / stride;
        for (size_t cell = 0; cell < cells; cell++) {
            const float score = std::sqrt(cls[cell] * obj[cell]);
            if (!(score >= min_score)) continue;
            const float *box = &bbox[4 * cell];
            const size_t row = cell / columns;
            const float x = (cell % columns + box[0]) * stride, y = (row + box[1]) * stride;
            const float half_width = std::exp(box[2]) * stride / 2, half_height = std::exp(box[3]) * stride / 2;
            faces.push_back({x - half_width, y - half_height, x + half_width, y + half_height, score});
        }
    }
};

float intersection_over_union(const Face &a, const Face &b) {
    const Face both = {std::max(a.left, b.left), std::max(a.top, b.top), std::min(a.right, b.right),
                       std::min(a.bottom, b.bottom), 0};
    return both.area() / (a.area() + b.area() - both.area());
}

std::vector<Face> without_duplicates(std::vector<Face> candidates) {
    std::ranges::sort(candidates, std::greater(), &Face::score);
    std::vector<Face> faces;
    for (const Face &candidate : candidates) {
        const auto overlaps = [&](const Face &face) { return intersection_over_union(face, candidate) > max_overlap; };
        if (std::ranges::none_of(faces, overlaps)) faces.push_back(candidate);
    }
    return faces;
}

std::vector<Face> detect(const Picture &frame) {
    Level fine{8}, middle{16}, coarse{32};
    yunet_runner yunet;
    // clang-format off
    const quench_status status = yunet.run({.input_row_stride = 3 * width}, {.input = frame.bytes}, {
        .cls_8 = fine.cls,   .cls_16 = middle.cls,   .cls_32 = coarse.cls,
        .obj_8 = fine.obj,   .obj_16 = middle.obj,   .obj_32 = coarse.obj,
        .bbox_8 = fine.bbox, .bbox_16 = middle.bbox, .bbox_32 = coarse.bbox,
        .kps_8 = fine.kps,   .kps_16 = middle.kps,   .kps_32 = coarse.kps});
    // clang-format on
    if (status != QUENCH_OK) throw std::runtime_error(yunet_status_message(status));

    std::vector<Face> candidates;
    for (const Level *level : {&fine, &middle, &coarse}) level->add_faces(candidates);
    return without_duplicates(candidates);
}

/// The photo at 1 / `zoom` of its size, in the top left corner of a black frame.
Picture framed(const Picture &photo, float zoom) {
    const Picture small =
        resized(photo, std::clamp(int(photo.width / zoom), 1, width), std::clamp(int(photo.height / zoom), 1, height));
    Picture frame{width, height, 3};
    for (int y = 0; y < small.height; y++) std::copy_n(small.at(0, y), 3 * small.width, frame.at(0, y));
    return frame;
}

void draw_box(Picture &photo, int left, int top, int right, int bottom) {
    constexpr uint8_t green[] = {0, 255, 0};
    const int line = 1 + photo.width / 400;
    for (int y = std::max(top, 0); y < std::min(bottom, photo.height); y++)
        for (int x = std::max(left, 0); x < std::min(right, photo.width); x++)
            if (std::min({x - left, right - 1 - x, y - top, bottom - 1 - y}) < line)
                std::ranges::copy(green, photo.at(x, y));
}

} // namespace

int main(int argc, char **argv) try {
    if (argc != 3) throw std::runtime_error("usage: face_detector PHOTO RESULT.png");
    Picture photo = quench::read_picture(argv[1], 3);
    const float zoom = std::max(float(photo.width) / width, float(photo.height) / height);
    for (const Face &face : detect(framed(photo, zoom))) {
        const int left = face.left * zoom, top = face.top * zoom, right = face.right * zoom,
                  bottom = face.bottom * zoom;
        std::cout << "face from " << left << ',' << top << " to " << right << ',' << bottom << ", score " << face.score
                  << '\n';
        draw_box(photo, left, top, right, bottom);
    }
    write_png(argv[2], photo);
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
