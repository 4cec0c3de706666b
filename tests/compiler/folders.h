#pragma once
#include <filesystem>
#include <optional>
#include <set>

namespace quench::testing {

/// The files and folders at any depth, relative to `folder`.
inline std::set<std::string> contents_of(const std::filesystem::path &folder) {
    std::set<std::string> names;
    for (const auto &entry : std::filesystem::recursive_directory_iterator(folder)) {
        names.insert(entry.path().lexically_relative(folder));
    }
    return names;
}

/// Sets an environment variable while it lives.
class Setting {
public:
    Setting(const char *name, const std::string &value) : name_(name) {
        if (const char *old = std::getenv(name)) old_ = old;
        setenv(name, value.c_str(), 1);
    }
    Setting(const Setting &) = delete;
    Setting &operator=(const Setting &) = delete;
    ~Setting() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

private:
    const char *name_;
    std::optional<std::string> old_;
};

} // namespace quench::testing
