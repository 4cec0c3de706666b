#include "compiler/system/processes.h"

#include "compiler/system/files.h"
#include "graph/error.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <list>
#include <poll.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

namespace quench {
namespace {

enum ExitCode : uint8_t { succeeded = 0, refused = 2, failed = 3 };

/// A process that reports through a pipe. It ends no later than this object.
class Child {
public:
    /// `start` is given the pipe's end to write to, and returns the process's id, or -1 with errno set.
    Child(const std::string &name, const std::function<pid_t(int pipe)> &start) {
        std::array<int, 2> ends{};
        if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse("cannot make a pipe: {}", error_text(errno));
        id_ = start(ends[1]);
        const int error = errno;
        close(ends[1]);
        pipe_ = ends[0];
        if (id_ > 0) return;
        close(pipe_);
        refuse("cannot run '{}': {}", name, error_text(error));
    }
    Child(const Child &) = delete;
    Child &operator=(const Child &) = delete;
    ~Child() {
        close(pipe_);
        if (id_ == 0) return;
        kill(id_, SIGKILL);
        wait();
    }

    int pipe() const { return pipe_; }
    const std::string &output() const { return output_; }

    /// False once the child has closed the pipe.
    bool read_more() {
        std::array<char, 4096> buffer;
        const ssize_t size = TEMP_FAILURE_RETRY(read(pipe_, buffer.data(), buffer.size()));
        if (size > 0) output_.append(buffer.data(), size);
        return size > 0;
    }

    /// The status, as waitpid gives it.
    int wait() {
        int status = W_EXITCODE(failed, 0);
        TEMP_FAILURE_RETRY(waitpid(id_, &status, 0));
        id_ = 0;
        return status;
    }

private:
    pid_t id_ = 0;
    int pipe_ = -1;
    std::string output_;
};

/// Sends `text` to the parent and returns `code`.
int report(int pipe, std::string_view text, ExitCode code) {
    while (!text.empty()) {
        const ssize_t written = TEMP_FAILURE_RETRY(write(pipe, text.data(), text.size()));
        if (written < 0) return failed;
        text.remove_prefix(written);
    }
    return code;
}

/// Call while there is a current exception.
int report_exception(int pipe) noexcept try { throw; } catch (const Refusal &refusal) {
    return report(pipe, refusal.what(), refused);
} catch (const std::exception &error) {
    return report(pipe, error.what(), failed);
} catch (...) {
    return report(pipe, "an exception of unknown type", failed);
}

int run_job(const ForkedJob &job, double time_limit, int pipe) noexcept try {
    // Autoschedulers reject a parameter from a destructor, where nothing can catch the exception.
    static int to_parent = -1;
    to_parent = pipe;
    std::set_terminate([] { std::current_exception() ? _exit(report_exception(to_parent)) : std::abort(); });
    const auto microseconds = int64_t(std::ceil(std::min(time_limit, 1e8) * 1e6));
    const itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    return report(pipe, job.run(), succeeded);
} catch (...) {
    return report_exception(pipe);
}

pid_t fork_job(const ForkedJob &job, double time_limit, int pipe) {
    std::fflush(nullptr);
    const pid_t id = fork();
    if (id != 0) return id;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int number : {SIGALRM, SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGBUS}) std::signal(number, SIG_DFL);
    _exit(run_job(job, time_limit, pipe));
}

/// Spawning, unlike forking, costs nothing for the memory that this process holds.
pid_t spawn_tool(std::vector<std::string> command, const std::filesystem::path &folder, int pipe) {
    std::vector<char *> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(), [](std::string &word) { return word.data(); });
    std::string temporaries = "TMPDIR=.";
    std::vector<char *> environment;
    for (char **setting = environ; *setting; setting++) {
        if (!std::string_view(*setting).starts_with("TMPDIR=")) environment.push_back(*setting);
    }
    environment.insert(environment.end(), {temporaries.data(), nullptr});

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, pipe, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, pipe, STDERR_FILENO);
    posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
    pid_t id = 0;
    const int error = posix_spawnp(&id, arguments[0], &actions, nullptr, arguments.data(), environment.data());
    posix_spawn_file_actions_destroy(&actions);
    errno = error;
    return error == 0 ? id : -1;
}

void throw_if_failed(const ForkedJob &job, double time_limit, int status, const std::string &output) {
    if (WIFSIGNALED(status)) {
        const int number = WTERMSIG(status);
        if (number == SIGALRM) refuse("{}: not done within the time limit of {} s", job.description, time_limit);
        if (number == SIGKILL) refuse("{}: the process was killed, perhaps for lack of memory", job.description);
        throw InternalError(fmt::format("{}: crashed ({})", job.description, strsignal(number)));
    }
    if (WEXITSTATUS(status) == refused) refuse("{}: {}", job.description, output);
    if (WEXITSTATUS(status) != succeeded) throw InternalError(fmt::format("{}: {}", job.description, output));
}

bool has_succeeded(const ForkedJob &job, double time_limit, int status, const std::string &output) try {
    throw_if_failed(job, time_limit, status, output);
    return true;
} catch (const std::exception &error) {
    if (!job.failed) throw;
    job.failed(error.what());
    return false;
}

int core_count() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

} // namespace

std::string run_tool(const std::vector<std::string> &command, const std::filesystem::path &folder) {
    Child child(command[0], [&](int pipe) { return spawn_tool(command, folder, pipe); });
    while (child.read_more()) continue;
    if (child.wait() != 0) refuse("'{}' failed:\n{}", command[0], child.output());
    return child.output();
}

void run_forked(const std::vector<ForkedJob> &jobs, const ForkOptions &options,
                const std::function<void(size_t, const std::string &)> &finished) {
    const size_t processes = options.processes > 0 ? options.processes : core_count();
    const auto limit_of = [&](const ForkedJob &job) {
        return job.time_limit > 0 ? job.time_limit : options.time_limit;
    };
    std::list<std::pair<size_t, Child>> running;
    for (size_t next = 0; next < jobs.size() || !running.empty();) {
        for (; next < jobs.size() && running.size() < processes; next++) {
            const auto start = [&](int pipe) { return fork_job(jobs[next], limit_of(jobs[next]), pipe); };
            running.emplace_back(std::piecewise_construct, std::tuple(next), std::tuple(jobs[next].description, start));
        }
        std::vector<pollfd> pipes;
        pipes.reserve(running.size());
        for (const auto &[index, child] : running) pipes.push_back({child.pipe(), POLLIN});
        invariant(TEMP_FAILURE_RETRY(poll(pipes.data(), pipes.size(), -1)) > 0, "cannot wait for child processes");

        auto entry = running.begin();
        for (const pollfd &pipe : pipes) {
            auto &[index, child] = *entry;
            if (pipe.revents == 0 || child.read_more()) {
                ++entry;
                continue;
            }
            if (has_succeeded(jobs[index], limit_of(jobs[index]), child.wait(), child.output()))
                finished(index, child.output());
            entry = running.erase(entry);
        }
    }
}

} // namespace quench
