#include "compiler/system/processes.h"
#include "compiler/system/files.h"
#include "compiler/system/temporary_folder.h"
#include "tests/compiler/folders.h"
#include "tests/support/refusal.h"

#include <csignal>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

namespace quench::testing {
namespace {
namespace fs = std::filesystem;
using doctest::Contains;

std::string hang() {
    for (;;) pause();
}

void run_all(const std::vector<ForkedJob> &jobs, double time_limit = 0) {
    run_forked(jobs, {2, time_limit}, [](size_t, const std::string &) {});
}

TEST_CASE("each job has a fresh fork, and its result comes back whole") {
    int counter = 0;
    std::vector<ForkedJob> jobs;
    jobs.reserve(7);
    for (size_t i = 0; i < 7; i++) jobs.push_back({"job", [&, i] { return std::string(50000 * i + counter++, 'x'); }});
    std::set<size_t> finished;
    run_forked(jobs, {}, [&](size_t i, const std::string &result) {
        CHECK(result.size() == 50000 * i);
        finished.insert(i);
    });
    CHECK(finished.size() == jobs.size());
}

TEST_CASE("a job's failure names the job and ends the others") {
    const auto refuses = []() -> std::string { refuse("no good"); };
    const auto breaks = []() -> std::string { throw std::out_of_range("off the end"); };
    const auto crashes = []() -> std::string {
        const rlimit no_core = {0, 0};
        setrlimit(RLIMIT_CORE, &no_core);
        std::abort();
    };
    CHECK(refusal_of([&] { run_all({{"slow", hang}, {"conv", refuses}}); }) == "conv: no good");
    CHECK_THROWS_WITH_AS(run_all({{"slow", hang}, {"conv", breaks}}), "conv: off the end", InternalError);
    CHECK_THROWS_WITH_AS(run_all({{"conv", crashes}}), Contains("conv: crashed"), InternalError);
    CHECK(refusal_of([] { run_all({{"slow", hang}}, 0.05); }) == "slow: not done within the time limit of 0.05 s");
    CHECK(waitpid(-1, nullptr, WNOHANG) == -1);
}

TEST_CASE("a tool gets its arguments as they are") {
    const TemporaryFolder folder;
    CHECK(run_tool({"echo", "$HOME; *", "`a b`"}, folder.path()) == "$HOME; * `a b`\n");
    CHECK(refusal_of([&] { run_tool({"./absent"}, folder.path()); }) == Contains("cannot run './absent'"));
    CHECK(refusal_of([&] { run_tool({"ls", "absent"}, folder.path()); }) == Contains("absent"));
}

TEST_CASE("a signal that ends the process takes its temporary folders along, and no others") {
    const TemporaryFolder parent;
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
        const auto interrupted = [&] {
            std::signal(number, SIG_DFL);
            const TemporaryFolder folder(parent.path());
            fs::create_directories(folder.path() / "a" / "b");
            for (int i = 0; i < 200; i++) write_whole_file(folder.path() / "a" / std::to_string(i), "text");
            std::raise(number);
            return "";
        };
        CHECK_THROWS_WITH(run_all({{"build", interrupted}}), Contains(strsignal(number)));
        CHECK(contents_of(parent.path()).empty());
    }
}

TEST_CASE("files are published all together or not at all") {
    const TemporaryFolder work, root;
    const std::vector<fs::path> files = {work.path() / "a", work.path() / "b"};
    write_whole_file(files[0], "new");
    CHECK(refusal_of([&] { publish(files, root.path() / "x" / "y"); }) == Contains("cannot write to the folder"));
    CHECK(contents_of(root.path()).empty());

    write_whole_file(files[1], "new");
    write_whole_file(root.path() / "a", "old");
    fs::create_directory(root.path() / "b");
    CHECK(refusal_of([&] { publish(files, root.path()); }) == Contains("it is a folder"));
    CHECK(read_whole_file(root.path() / "a") == "old");
    CHECK(refusal_of([&] { require_writable_folder(root.path() / "a" / "x"); }) == Contains("Not a directory"));

    publish(files, root.path() / "x" / "y");
    CHECK(contents_of(root.path()) == std::set<std::string>{"a", "b", "x", "x/y", "x/y/a", "x/y/b"});
}

} // namespace
} // namespace quench::testing
