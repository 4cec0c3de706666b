#pragma once
#include "graph/error.h"

#include <cstdlib>
#include <cstring>
#include <filesystem>

namespace quench {

/// A new folder, removed with all that it holds.
class ScratchFolder {
public:
    ScratchFolder() {
        std::string name = std::filesystem::temp_directory_path() / "quench-XXXXXX";
        if (!mkdtemp(name.data())) refuse("cannot make the folder {}: {}", name, std::strerror(errno));
        path_ = name;
    }
    ScratchFolder(const ScratchFolder &) = delete;
    ScratchFolder &operator=(const ScratchFolder &) = delete;
    ~ScratchFolder() {
        std::error_code ignored;
        std::filesystem::remove_all(path_, ignored);
    }

    const std::filesystem::path &path() const { return path_; }

private:
    std::filesystem::path path_;
};

} // namespace quench
