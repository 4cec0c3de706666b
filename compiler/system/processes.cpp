#include "compiler/system/processes.h"

#include "compiler/system/files.h"
#include "graph/error.h"

#include <array>
#include <cmath>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <list>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

namespace quench {
namespace {

enum ExitCode : uint8_t { succeeded = 0, refused = 2, failed = 3, not_started = 127 };

/// A fork that reports through a pipe. It ends no later than this object, or than this process.
class Child {
public:
    /// `body` runs in the fork, with the pipe's descriptor, and returns the exit code.
    explicit Child(const std::function<int(int pipe)> &body) {
        std::array<int, 2> ends{};
        if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse("cannot make a pipe: {}", error_text(errno));
        std::fflush(nullptr);
        id_ = fork();
        if (id_ == 0) _exit(enter(body, ends[1]));
        const int error = errno;
        close(ends[1]);
        pipe_ = ends[0];
        if (id_ > 0) return;
        close(pipe_);
        refuse("cannot start a process: {}", error_text(error));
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
    static int enter(const std::function<int(int)> &body, int pipe) noexcept {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (const int number : {SIGALRM, SIGSEGV, SIGABRT, SIGILL, SIGFPE, SIGBUS}) std::signal(number, SIG_DFL);
        return body(pipe);
    }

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

int run_job(const ForkedJob &job, double time_limit, int pipe) try {
    const auto microseconds = int64_t(std::ceil(std::min(time_limit, 1e8) * 1e6));
    const itimerval timer = {.it_value = {microseconds / 1000000, microseconds % 1000000}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    return report(pipe, job.run(), succeeded);
} catch (const Refusal &refusal) {
    return report(pipe, refusal.what(), refused);
} catch (const std::exception &error) {
    return report(pipe, error.what(), failed);
} catch (...) {
    return report(pipe, "an exception of unknown type", failed);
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

int core_count() {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

} // namespace

std::string run_tool(const std::vector<std::string> &command, const std::filesystem::path &folder) {
    std::vector<char *> arguments;
    arguments.reserve(command.size() + 1);
    for (const std::string &argument : command) arguments.push_back(const_cast<char *>(argument.c_str()));
    arguments.push_back(nullptr);

    Child child([&](int pipe) {
        dup2(pipe, STDOUT_FILENO);
        dup2(pipe, STDERR_FILENO);
        setenv("TMPDIR", ".", 1);
        if (chdir(folder.c_str()) == 0) execvp(arguments[0], arguments.data());
        return report(pipe, error_text(errno), not_started);
    });
    while (child.read_more()) continue;
    const int status = child.wait();
    if (status == W_EXITCODE(not_started, 0)) refuse("cannot run '{}': {}", command[0], child.output());
    if (status != 0) refuse("'{}' failed:\n{}", command[0], child.output());
    return child.output();
}

void run_forked(const std::vector<ForkedJob> &jobs, const ForkOptions &options,
                const std::function<void(size_t, const std::string &)> &finished) {
    const size_t processes = options.processes > 0 ? options.processes : core_count();
    std::list<std::pair<size_t, Child>> running;
    for (size_t next = 0; next < jobs.size() || !running.empty();) {
        for (; next < jobs.size() && running.size() < processes; next++) {
            running.emplace_back(next, [&](int pipe) { return run_job(jobs[next], options.time_limit, pipe); });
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
            throw_if_failed(jobs[index], options.time_limit, child.wait(), child.output());
            finished(index, child.output());
            entry = running.erase(entry);
        }
    }
}

} // namespace quench
