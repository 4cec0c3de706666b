#include "apps/quench/inputs.h"

#include "apps/host/tensor_file.h"

#include <algorithm>

namespace quench {
namespace {

bool is_image(const std::filesystem::path &file) {
    const std::string extension = extension_of(file);
    return extension == ".png" || extension == ".jpg" || extension == ".jpeg";
}

Array read_input(const std::filesystem::path &file, const quench_tensor_info &wanted, const ImageOptions &options) {
    if (is_image(file)) {
        PreparedImage image = prepare_image(file, wanted, options);
        fmt::print(stderr, "{}: {}\n", file.string(), image.steps);
        return std::move(image.array);
    }
    const std::string extension = extension_of(file);
    if (extension != ".npy" && extension != ".npz" && extension != ".pb")
        refuse("cannot read {}: an input is a .npy, .pb, .png, .jpg or .jpeg file", file.string());
    const Array saved = read_tensor_file(file);
    tensor view = view_of(saved);
    tensor_conform(&view, &wanted);
    return copy_of(view);
}

} // namespace

std::vector<Array> read_inputs(const Signature &signature, const std::vector<std::filesystem::path> &files,
                               const ImageOptions &options) {
    signature.check_count(files.size());
    const auto &[mean, deviation, bgr] = options.normalization;
    if ((bgr || !mean.empty() || !deviation.empty()) && std::ranges::none_of(files, is_image))
        fmt::print(stderr,
                   "quench: warning: --preset, --mean, --std and --bgr are not applied: no input is an image\n");
    std::vector<Array> inputs;
    inputs.reserve(files.size());
    for (size_t i = 0; i < files.size(); i++) inputs.push_back(read_input(files[i], signature.inputs()[i], options));
    return inputs;
}

} // namespace quench
