// Child processes: other programs, and our own functions in forks.
#pragma once
#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace quench {

/// Runs a program, found on PATH, in `folder`, which also takes its temporary files. No shell is involved. Returns what
/// it printed, or refuses with that if it fails.
std::string run_tool(const std::vector<std::string> &command, const std::filesystem::path &folder);

struct ForkedJob {
    std::string description; ///< starts the message of any failure
    std::function<std::string()> run;
    double time_limit = 0; ///< if not 0, in place of that of the options
    /// If set, it takes the message of a failure, and the other jobs go on.
    std::function<void(const std::string &message)> failed = {};
};

struct ForkOptions {
    int processes = 0;     ///< at once; 0 means one for each core
    double time_limit = 0; ///< seconds for each job; 0 means none
};

/// Runs each job in a fresh fork, and calls `finished` here with its index and result. The first failure ends the other
/// jobs and is thrown: a Refusal if the job threw one or ran out of time, otherwise an InternalError.
void run_forked(const std::vector<ForkedJob> &jobs, const ForkOptions &options,
                const std::function<void(size_t index, const std::string &result)> &finished);

} // namespace quench
