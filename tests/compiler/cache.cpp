#include "compiler/system/cache.h"
#include "compiler/system/files.h"
#include "compiler/system/hash.h"
#include "compiler/system/processes.h"
#include "compiler/system/temporary_folder.h"
#include "tests/compiler/folders.h"
#include "tests/support/refusal.h"

#include <csignal>
#include <sys/resource.h>

namespace quench::testing {
namespace {
namespace fs = std::filesystem;

constexpr int64_t roomy = int64_t(1) << 30;

std::vector<fs::path> files_in(const fs::path &folder) {
    std::vector<fs::path> files;
    for (const std::string &name : contents_of(folder)) {
        if (fs::is_regular_file(folder / name)) files.push_back(folder / name);
    }
    return files;
}

TEST_CASE("a damaged cache entry is a miss, and is replaced") {
    const TemporaryFolder folder;
    const Cache cache(folder.path(), roomy);
    const std::string key = hash_of("key"), value("some\0object code", 16);
    CHECK(cache.load(key) == std::nullopt);
    cache.store(key, value);
    CHECK(cache.load(key) == value);

    const fs::path file = files_in(folder.path()).at(0);
    const std::string whole = read_whole_file(file);
    for (size_t i = 0; i < whole.size(); i++) {
        std::string flipped = whole;
        flipped[i] ^= 1;
        for (const std::string &damaged : {whole.substr(0, i), flipped}) {
            write_whole_file(file, damaged);
            CHECK(cache.load(key) == std::nullopt);
        }
    }
    fs::remove(file);
    fs::create_directory(file);
    CHECK(cache.load(key) == std::nullopt);
    cache.store(key, value);
    CHECK(cache.load(key) == value);
}

TEST_CASE("an entry under another's name is a miss") {
    const TemporaryFolder folder;
    const Cache cache(folder.path(), roomy);
    cache.store(hash_of("a"), "first");
    cache.store(hash_of("b"), "second");
    const std::vector<fs::path> files = files_in(folder.path());
    fs::rename(files.at(0), files.at(1));
    CHECK(cache.load(hash_of("a")) == std::nullopt);
    CHECK(cache.load(hash_of("b")) == std::nullopt);
}

TEST_CASE("builds that share a cache never read a wrong entry") {
    const TemporaryFolder folder;
    const Cache cache(folder.path(), roomy);
    const auto hammer = [&] {
        int hits = 0;
        for (int round = 0; round < 200; round++) {
            const std::string value(50000, char(round % 3)), key = hash_of(value);
            cache.store(key, value);
            const std::optional<std::string> found = cache.load(key);
            if (found && found != value) return "a wrong entry";
            hits += found ? 1 : 0;
        }
        return hits > 0 ? "fine" : "no hit";
    };
    run_forked(std::vector<ForkedJob>(4, {"a build", hammer}), {.processes = 4},
               [](size_t, const std::string &result) { CHECK(result == "fine"); });
}

TEST_CASE("a cache that is full or cannot be written stores nothing, quietly") {
    const TemporaryFolder folder;
    const std::string key = hash_of("key");
    const auto store_on_full_disk = [&] {
        std::signal(SIGXFSZ, SIG_IGN);
        const rlimit limit = {1000, 1000};
        setrlimit(RLIMIT_FSIZE, &limit);
        Cache(folder.path(), roomy).store(key, std::string(5000, 'x'));
        return "returned";
    };
    run_forked({{"a build", store_on_full_disk}}, {}, [](size_t, const auto &result) { CHECK(result == "returned"); });
    CHECK(files_in(folder.path()).empty());

    write_whole_file(folder.path() / "file", "");
    const Cache misplaced(folder.path() / "file", roomy);
    misplaced.store(key, "value");
    CHECK(misplaced.load(key) == std::nullopt);
}

TEST_CASE("the cache keeps to its limit, keeps what is in use, and removes nothing but its own entries") {
    const TemporaryFolder folder;
    constexpr int64_t limit = 300000;
    const Cache cache(folder.path(), limit);
    const std::string value(1000, 'x'), favourite = hash_of("favourite");
    cache.store(favourite, value);
    const fs::path kept = files_in(folder.path()).at(0), foreign = kept.parent_path() / "notes.txt";
    write_whole_file(foreign, "mine");
    for (int i = 0; i < 1000; i++) {
        cache.store(hash_of(std::to_string(i)), value);
        if (i % 10 != 0) continue;
        // File times are coarse, so age the other entries instead of waiting.
        for (const fs::path &file : files_in(kept.parent_path())) {
            fs::last_write_time(file, fs::last_write_time(file) - std::chrono::hours(1));
        }
        REQUIRE(cache.load(favourite) == value);
    }
    int64_t bytes = 0;
    for (const fs::path &file : files_in(folder.path())) bytes += int64_t(fs::file_size(file));
    CHECK(bytes <= limit);
    CHECK(bytes > limit / 2);
    CHECK(fs::exists(foreign));
}

TEST_CASE("the environment places and limits the cache") {
    const TemporaryFolder folder;
    const Setting caches("XDG_CACHE_HOME", folder.path()), place("QUENCH_CACHE", "");
    Cache::from_environment().store(hash_of("key"), "value");
    CHECK(files_in(folder.path() / "quench").size() == 1);

    const Setting limit("QUENCH_CACHE_LIMIT_MB", "lots");
    CHECK(refusal_of(Cache::from_environment) == doctest::Contains("'lots', expected a whole number"));
}

} // namespace
} // namespace quench::testing
