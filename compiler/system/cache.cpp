#include "compiler/system/cache.h"

#include "compiler/system/files.h"
#include "compiler/system/hash.h"
#include "graph/error.h"

#include <algorithm>
#include <charconv>
#include <fcntl.h>
#include <sys/stat.h>

namespace quench {
namespace {
namespace fs = std::filesystem;

/// Each shard has an equal part of the limit, so a store looks at few files.
constexpr int shard_count = 64;
constexpr int default_limit_megabytes = 1024;
constexpr std::string_view entry_extension = ".quench";

std::string variable(const char *name) {
    const char *value = std::getenv(name);
    return value ? value : "";
}

fs::path folder_from_environment() {
    if (const fs::path folder = variable("QUENCH_CACHE"); !folder.empty()) return folder;
    if (const fs::path caches = variable("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "quench";
    if (const fs::path home = variable("HOME"); home.is_absolute()) return home / ".cache" / "quench";
    return {};
}

/// Never touches a file that is not named like an entry.
void trim(const fs::path &shard, int64_t limit_bytes) {
    std::vector<std::tuple<fs::file_time_type, int64_t, fs::path>> entries;
    for (const fs::directory_entry &entry : fs::directory_iterator(shard)) {
        const fs::path &file = entry.path();
        if (file.extension() != entry_extension || file.stem().native().size() != hash_digits) continue;
        std::error_code gone;
        const auto size = int64_t(entry.file_size(gone));
        if (!gone) entries.emplace_back(entry.last_write_time(gone), size, file);
    }
    std::ranges::sort(entries, std::greater());
    for (const auto &[used, size, file] : entries) {
        limit_bytes -= size;
        if (limit_bytes < 0) fs::remove(file);
    }
}

} // namespace

Cache Cache::from_environment() {
    int megabytes = default_limit_megabytes;
    if (const std::string text = variable("QUENCH_CACHE_LIMIT_MB"); !text.empty()) {
        const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
        if (error != std::errc() || *end != '\0' || megabytes < 0) {
            refuse("QUENCH_CACHE_LIMIT_MB is '{}', expected a whole number of megabytes", text);
        }
    }
    return {folder_from_environment(), int64_t(megabytes) << 20};
}

fs::path Cache::file_of(const std::string &key) const {
    const int shard = std::stoi(key.substr(0, 2), nullptr, 16) % shard_count;
    return folder_ / fmt::format("{:02x}/{}{}", shard, key, entry_extension);
}

std::optional<std::string> Cache::load(const std::string &key) const try {
    if (folder_.empty()) return std::nullopt;
    const std::string entry = read_whole_file(file_of(key));
    std::string value = entry.substr(std::min(hash_digits, entry.size()));
    if (!entry.starts_with(hash_of_parts({key, value}))) return std::nullopt;
    utimensat(AT_FDCWD, file_of(key).c_str(), nullptr, 0); // marks it as used
    return value;
} catch (const Refusal &) {
    return std::nullopt;
}

void Cache::store(const std::string &key, const std::string &value) const {
    if (folder_.empty()) return;
    const fs::path file = file_of(key);
    try {
        fs::create_directories(file.parent_path());
        fs::remove(file);
        write_whole_file(file, hash_of_parts({key, value}) + value);
        trim(file.parent_path(), limit_bytes_ / shard_count);
    } catch (const std::runtime_error &) {
        std::error_code ignored;
        fs::remove(file, ignored);
    }
}

} // namespace quench
