// Files that are either finished or gone.
#pragma once
#include <atomic>
#include <filesystem>
#include <string>
#include <vector>

namespace quench {

/// A new, private folder that is removed with its contents by the destructor, or when a signal such as Ctrl-C ends the
/// process.
class TemporaryFolder {
public:
    /// In $TMPDIR or /tmp.
    TemporaryFolder();
    explicit TemporaryFolder(const std::filesystem::path &parent);
    TemporaryFolder(const TemporaryFolder &) = delete;
    TemporaryFolder &operator=(const TemporaryFolder &) = delete;
    ~TemporaryFolder();

    /// Absolute.
    const std::filesystem::path &path() const { return path_; }

private:
    std::filesystem::path path_;
    std::atomic<const char *> *registration_ = nullptr;
};

/// Refuses a folder that publish() could not make or write to, before any work is spent on it.
void require_writable_folder(const std::filesystem::path &folder);
/// Copies the files into `folder`, which is made if need be. Either all of them arrive or the folder stays as it was.
void publish(const std::vector<std::filesystem::path> &files, const std::filesystem::path &folder);

} // namespace quench
