#include "apps/quench/progress.h"

#include <unistd.h>

#include <chrono>

namespace quench {

Progress progress_on_stderr() {
    using namespace std::chrono_literals;
    using Clock = std::chrono::steady_clock;
    const bool terminal = isatty(STDERR_FILENO) != 0;
    return [terminal, due = std::optional<Clock::time_point>()](const std::string &phase, int done, int total) mutable {
        const auto now = Clock::now();
        if (!due) due = now + (terminal ? 500ms : 3s);
        if (now < *due) return;
        if (terminal) {
            fmt::print(stderr, "\033[K{}\r", done < total ? fmt::format("{}: {} of {}", phase, done, total) : "");
        } else {
            fmt::print(stderr, "{}: {} of {}\n", phase, done, total);
            due = now + 5s;
        }
    };
}

} // namespace quench
