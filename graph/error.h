// The two ways a compilation ends early: the user's input is at fault, or Quench is.
#pragma once
#include <fmt/format.h>

#include <source_location>
#include <stdexcept>
#include <string_view>

namespace quench {

/// The model, an input or an option cannot be used. The message says what was found and what would work.
struct Refusal : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A broken invariant: a bug in Quench.
struct InternalError : std::logic_error {
    using std::logic_error::logic_error;
};

template <typename... Args> [[noreturn]] void refuse(fmt::format_string<Args...> format, Args &&...args) {
    throw Refusal(fmt::format(format, std::forward<Args>(args)...));
}

[[noreturn]] inline void internal_error(std::string_view what,
                                        std::source_location where = std::source_location::current()) {
    const std::string_view file = where.file_name();
    throw InternalError(fmt::format("{} ({}:{})", what, file.substr(file.rfind('/') + 1), where.line()));
}

inline void invariant(bool holds, std::string_view what, std::source_location where = std::source_location::current()) {
    if (!holds) internal_error(what, where);
}

} // namespace quench
