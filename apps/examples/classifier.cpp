// Names what is in a photo, through the C interface: classifier PHOTO LABELS
//
// The model was compiled with PIXELS, so it takes the photo's bytes as they are.
#include "apps/picture/picture.h"
#include "imagenet.h"

#include <algorithm>
#include <array>
#include <fstream>
#include <iostream>

int main(int argc, char **argv) try {
    if (argc != 3) throw std::runtime_error("usage: classifier PHOTO LABELS");
    constexpr int side = 224;
    const quench::Picture photo = quench::resized(quench::read_picture(argv[1], 3), side, side);

    std::array<float, IMAGENET_OUTPUT_SCORES_ELEMENTS> scores{};
    const imagenet_dims dims = {.image_row_stride = 3 * side};
    const imagenet_inputs inputs = {.image = photo.bytes.data()};
    const imagenet_outputs outputs = {.scores = scores.data()};
    std::vector<std::byte> workspace(imagenet_workspace_size(&dims, 1));
    const quench_status status = imagenet_run(&dims, &inputs, &outputs, workspace.data(), workspace.size(), nullptr);
    if (status != QUENCH_OK) throw std::runtime_error(imagenet_status_message(status));

    const auto best = std::ranges::max_element(scores) - scores.begin();
    std::ifstream labels(argv[2]);
    std::string label;
    for (int line = 0; line <= best; line++)
        if (!std::getline(labels, label)) throw std::runtime_error("cannot read a label for each class");
    std::cout << label << '\n';
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
