// A store of compiled code, shared by all of a user's builds.
//
// It only ever saves time. Each entry is one file with a checksum, so one that is damaged, cut short or still being
// written is a miss, and no lock or temporary file is needed. What cannot be stored is left out.
#pragma once
#include <filesystem>
#include <optional>
#include <string>

namespace quench {

class Cache {
public:
    /// An empty path stores nothing. Beyond `limit_bytes`, the entries that were unused longest go.
    Cache(std::filesystem::path folder, int64_t limit_bytes) : folder_(std::move(folder)), limit_bytes_(limit_bytes) {}
    /// As QUENCH_CACHE and QUENCH_CACHE_LIMIT_MB say.
    static Cache from_environment();

    /// A key is a hash (hash.h) of all that decides the value.
    std::optional<std::string> load(const std::string &key) const;
    void store(const std::string &key, const std::string &value) const;

private:
    std::filesystem::path file_of(const std::string &key) const;

    std::filesystem::path folder_;
    int64_t limit_bytes_;
};

} // namespace quench
