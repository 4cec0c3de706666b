#include "compiler/system/temporary_folder.h"

#include "compiler/system/files.h"
#include "graph/error.h"

#include <array>
#include <csignal>
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

namespace quench {
namespace {
namespace fs = std::filesystem;

constexpr std::array ending_signals = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ};

/// The paths of the folders that exist now, where a signal handler can read them.
std::array<std::atomic<const char *>, 256> live_folders;

/// Like remove_all, but safe in a signal handler. It tries again, as a child process may still be adding files.
void remove_tree(int parent, const char *name) {
    if (unlinkat(parent, name, 0) == 0) return;
    for (int attempt = 0; attempt < 10; attempt++) {
        const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        if (folder < 0) return;
        alignas(dirent64) std::array<char, 2048> entries;
        for (ssize_t size = 0; (size = getdents64(folder, entries.data(), entries.size())) > 0;) {
            for (ssize_t at = 0; at < size;) {
                const auto *entry = reinterpret_cast<const dirent64 *>(&entries[at]);
                const std::string_view child = entry->d_name;
                if (child != "." && child != "..") remove_tree(folder, entry->d_name);
                at += entry->d_reclen;
            }
        }
        close(folder);
        if (unlinkat(parent, name, AT_REMOVEDIR) == 0) return;
    }
}

void remove_folders_and_end(int number) {
    for (const std::atomic<const char *> &folder : live_folders) {
        if (const char *path = folder.load()) remove_tree(AT_FDCWD, path);
    }
    std::signal(number, SIG_DFL);
    std::raise(number);
}

/// A signal that the program ignores or handles does not end it, and is left alone.
void handle_ending_signals() {
    // A forked child does not own its parent's folders.
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] {
        for (std::atomic<const char *> &folder : live_folders) folder = nullptr;
    });
    for (const int number : ending_signals) {
        struct sigaction action = {};
        sigaction(number, nullptr, &action);
        if (action.sa_handler == SIG_DFL) std::signal(number, remove_folders_and_end);
    }
}

/// Holds signals back while it lives.
class Uninterrupted {
public:
    Uninterrupted() {
        sigset_t ending;
        sigemptyset(&ending);
        for (const int number : ending_signals) sigaddset(&ending, number);
        pthread_sigmask(SIG_BLOCK, &ending, &before_);
    }
    Uninterrupted(const Uninterrupted &) = delete;
    Uninterrupted &operator=(const Uninterrupted &) = delete;
    ~Uninterrupted() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

private:
    sigset_t before_{};
};

fs::path system_temporary_folder() {
    const char *folder = std::getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

/// The folder itself if it exists, or else the closest of its parents that does.
fs::path nearest_existing(const fs::path &folder) {
    fs::path path = fs::current_path() / folder;
    for (std::error_code error; !fs::exists(fs::symlink_status(path, error));) path = path.parent_path();
    return path;
}

} // namespace

TemporaryFolder::TemporaryFolder() : TemporaryFolder(system_temporary_folder()) {}

TemporaryFolder::TemporaryFolder(const fs::path &parent) {
    const Uninterrupted uninterrupted;
    handle_ending_signals();
    std::string pattern = fs::absolute(parent / "quench-XXXXXX");
    if (!mkdtemp(pattern.data())) refuse("cannot make a folder in '{}': {}", parent.string(), error_text(errno));
    path_ = pattern;
    for (std::atomic<const char *> &slot : live_folders) {
        const char *vacant = nullptr;
        if (!slot.compare_exchange_strong(vacant, path_.c_str())) continue;
        registration_ = &slot;
        break;
    }
}

TemporaryFolder::~TemporaryFolder() {
    remove_tree(AT_FDCWD, path_.c_str());
    if (registration_) *registration_ = nullptr;
}

void require_writable_folder(const fs::path &folder) {
    if (access((nearest_existing(folder) / ".").c_str(), W_OK | X_OK) != 0) {
        refuse("cannot write to the folder '{}': {}", folder.string(), error_text(errno));
    }
}

void publish(const std::vector<fs::path> &files, const fs::path &folder) try {
    // Copying can fail or be interrupted. Renaming within one file system hardly can, so that comes last.
    const TemporaryFolder staging(nearest_existing(folder));
    for (const fs::path &file : files) {
        const fs::path destination = folder / file.filename();
        if (fs::is_directory(destination)) refuse("cannot write '{}': it is a folder", destination.string());
        fs::copy_file(file, staging.path() / file.filename());
    }
    const Uninterrupted uninterrupted;
    fs::create_directories(fs::current_path() / folder);
    for (const fs::path &file : files) fs::rename(staging.path() / file.filename(), folder / file.filename());
} catch (const fs::filesystem_error &error) {
    refuse("cannot write to the folder '{}': {}", folder.string(), error.code().message());
}

} // namespace quench
