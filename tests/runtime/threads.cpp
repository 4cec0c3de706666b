extern "C" {
#include "runtime/pool.h"
#include "runtime/workers.h"
}

#include <doctest/doctest.h>

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <fstream>
#include <memory>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

namespace {
using namespace std::chrono_literals;

using Pool = std::unique_ptr<quench_parallel_for, decltype(&quench_pool_destroy)>;
Pool make_pool(int threads) { return {quench_pool_create(threads), quench_pool_destroy}; }

/// A kernel's loop that records what happens to it.
struct Loop {
    static constexpr int first = -3, area_words = 16;

    explicit Loop(int count) : visits(count), worker_of(count) {}

    int run(const quench_parallel_for *parallel) {
        areas.assign(size_t(parallel ? parallel->threads : 1) * area_words, ~uint64_t(0));
        workers = {parallel, reinterpret_cast<uint8_t *>(areas.data()), area_words * sizeof(uint64_t)};
        quench_kernel_context context = {&shared, quench_worker_scratch(&workers, 0), &workers};
        return quench_kernel_parallel_for(&context, task, first, int(visits.size()), reinterpret_cast<uint8_t *>(this));
    }

    static int task(quench_kernel_context *context, int index, uint8_t *closure) {
        Loop &loop = *reinterpret_cast<Loop *>(closure);
        std::atomic_ref scratch(*reinterpret_cast<int *>(context->worker_scratch));
        scratch = index;
        loop.visits.at(index - first)++;
        loop.worker_of[index - first] = (context->worker_scratch - loop.workers.areas) / loop.workers.area_bytes;
        return scratch != index || context->shared_scratch != &loop.shared || index == loop.failing ? 7 : 0;
    }

    bool visited_each_once() const {
        return std::ranges::all_of(visits, [](int count) { return count == 1; });
    }

    std::vector<std::atomic<int>> visits;
    std::vector<int64_t> worker_of;
    int failing = first - 1;
    std::vector<uint64_t> areas;
    quench_workers workers{};
    uint8_t shared = 0;
};

/// How many of the process's other threads the scheduler could run.
int busy_threads() {
    int busy = 0;
    for (const auto &task : std::filesystem::directory_iterator("/proc/self/task")) {
        std::string line;
        std::getline(std::ifstream(task.path() / "stat"), line);
        busy += line.find(") R ") != std::string::npos ? 1 : 0;
    }
    return busy - 1;
}

void wait_until_idle() {
    for (int wait = 0; wait < 2000 && busy_threads() > 0; wait++) std::this_thread::sleep_for(5ms);
}

} // namespace

TEST_CASE("a loop runs each index once, with scratch of its own, on any number of threads") {
    for (const int threads : {1, 2, 3, 8}) {
        const Pool pool = make_pool(threads);
        REQUIRE(pool);
        for (const int count : {0, 1, 2, 3, 7, 8, 9, 100, 5000}) {
            INFO(threads, " threads, ", count, " indices");
            Loop loop(count);
            CHECK(loop.run(threads > 1 ? pool.get() : nullptr) == 0);
            CHECK(loop.visited_each_once());
        }
    }
}

TEST_CASE("a task's failure is the loop's") {
    const Pool pool = make_pool(3);
    Loop loop(50);
    loop.failing = 40;
    CHECK(loop.run(pool.get()) == 7);
    CHECK(loop.run(nullptr) == 7);
}

TEST_CASE("a worker starts on its own share and then finishes the others'") {
    // Only the last worker arrives in time.
    const auto backwards = [](void *, int32_t count, void (*task)(void *, int32_t), void *argument) {
        while (count-- > 0) task(argument, count);
    };
    const quench_parallel_for parallel = {backwards, nullptr, 4};
    Loop loop(40);
    CHECK(loop.run(&parallel) == 0);
    CHECK(loop.visited_each_once());
    CHECK(std::ranges::count(loop.worker_of, 3) == 40);

    static std::vector<int> order;
    quench_kernel_context context = {nullptr, nullptr, &loop.workers};
    const auto record = [](quench_kernel_context *, int index, uint8_t *) { return order.push_back(index), 0; };
    quench_kernel_parallel_for(&context, record, 0, 12, nullptr);
    CHECK(order == std::vector{9, 10, 11, 2, 1, 0, 5, 4, 3, 8, 7, 6});
}

TEST_CASE("one pool serves overlapping runs") {
    const Pool pool = make_pool(3);
    std::atomic<int> faults = 0;
    {
        std::vector<std::jthread> callers;
        callers.reserve(4);
        for (int caller = 0; caller < 4; caller++) {
            callers.emplace_back([&] {
                for (int round = 0; round < 2000; round++) {
                    Loop loop(round % 40);
                    if (loop.run(pool.get()) != 0 || !loop.visited_each_once()) faults++;
                }
            });
        }
    }
    CHECK(faults == 0);
}

TEST_CASE("idle helpers sleep, and wake to take part") {
    const Pool pool = make_pool(3);
    for (int round = 0; round < 3; round++) {
        wait_until_idle();
        CHECK(busy_threads() == 0);

        // The caller's task holds on until both helpers have done theirs.
        std::atomic<int> helped = 0;
        const auto task = [](void *argument, int32_t index) {
            auto &count = *static_cast<std::atomic<int> *>(argument);
            if (index > 0) count++;
            for (int wait = 0; index == 0 && wait < 10000 && count < 2; wait++) std::this_thread::sleep_for(1ms);
            if (index == 0 && count == 2) count = -1;
        };
        pool->run(pool->pool, 3, task, &helped);
        CHECK(helped == -1);
    }
}

TEST_CASE("a forked process can use and destroy its parent's pool") {
    Pool pool = make_pool(3);
    wait_until_idle();
    const pid_t child = fork();
    if (child == 0) {
        alarm(20);
        Loop loop(100);
        const bool is_right = loop.run(pool.get()) == 0 && loop.visited_each_once();
        pool.reset();
        _exit(is_right ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    CHECK(status == 0);
}

TEST_CASE("a pool needs a thread") {
    CHECK(quench_pool_create(0) == nullptr);
    CHECK(quench_pool_create(-5) == nullptr);
    quench_pool_destroy(nullptr);
}
