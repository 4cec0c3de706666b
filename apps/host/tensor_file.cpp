#include "apps/host/tensor_file.h"

#include "apps/host/harness.h"
#include "importer/importer.h"

#include <algorithm>

namespace quench {

std::string extension_of(const std::filesystem::path &file) {
    std::string extension = file.extension();
    std::ranges::transform(extension, extension.begin(), [](unsigned char c) { return std::tolower(c); });
    return extension;
}

Array read_tensor_file(const std::filesystem::path &file) {
    if (extension_of(file) == ".pb") return read_tensor_proto(file);
    tensor loaded{};
    refuse_if(read_tensor(file.c_str(), FORMAT_NPY, &loaded));
    const std::unique_ptr<void, void (*)(void *)> owner(loaded.data, std::free);
    return copy_of(loaded);
}

} // namespace quench
