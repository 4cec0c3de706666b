// A generated library's contract, through its untyped interface.
#include "tests/support/model.h"

#include <sys/mman.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

namespace quench::testing {
namespace {

/// Free dimensions, intermediate tensors, an index that can be bad, and an output whose shape depends on the data.
Model make_model() {
    Random random(1);
    return Model(R"(g (float[N,S,19] x, int64[3] picks) => (float[N,S,19] y, float[3] picked, int64[3,?] found) {
                        a = MatMul(x, w)
                        b = Softmax(a)
                        c = MatMul(b, w)
                        y = Add(c, a)
                        picked = Gather(table, picks)
                        large = Greater(x, half)
                        found = NonZero(large)
                    })",
                 {{"w", random.array(Type::f32, {19, 19})},
                  {"table", Array::of(Type::f32, {4}, std::vector{10, 11, 12, 13})},
                  {"half", scalar(0.5F)}},
                 {.import = {.dims = {{"N", {1, 4, 1}}, {"S", {1, 70, 32}}}}});
}

std::vector<Array> make_inputs(int64_t batch, int64_t length) {
    return {Random(batch * 100 + length).array(Type::f32, {batch, length, 19}),
            Array::of(Type::s64, {3}, std::vector{3, 0, -2})};
}

enum class Placement : uint8_t { after_guard, before_guard, unaligned };

/// Dirty memory between two pages that cannot be touched.
class Guarded {
public:
    Guarded(size_t size, Placement placement)
        : page_(getpagesize()), mapped_((size / page_ + 3) * page_),
          start_(static_cast<std::byte *>(mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
        allow(PROT_READ | PROT_WRITE);
        std::memset(start_ + page_, 0xff, mapped_ - 2 * page_);
        const size_t offset = placement == Placement::unaligned ? 1 : 0;
        bytes = {placement == Placement::before_guard ? start_ + mapped_ - page_ - size : start_ + page_ + offset,
                 size};
    }
    Guarded(const Guarded &) = delete;
    Guarded &operator=(const Guarded &) = delete;
    ~Guarded() { munmap(start_, mapped_); }

    void allow(int access) const { mprotect(start_ + page_, mapped_ - 2 * page_, access); }

    std::span<std::byte> bytes;

private:
    size_t page_, mapped_;
    std::byte *start_;
};

/// The arguments of one run, each buffer of exactly the size that the library asks for.
struct Run {
    Run(const quench_model &model, const std::vector<Array> &arrays, Placement placement = Placement::after_guard,
        const quench_parallel_for *parallel = nullptr)
        : model(model), dims{arrays[0].shape[0], arrays[0].shape[1]}, parallel(parallel) {
        for (const Array &array : arrays) {
            const Guarded &buffer = buffers.emplace_back(array.bytes.size(), placement);
            std::ranges::copy(array.bytes, buffer.bytes.begin());
            buffer.allow(PROT_READ);
            inputs.push_back(buffer.bytes.data());
        }
        REQUIRE(model.output_bounds(dims.data(), shapes.data()) == QUENCH_OK);
        for (int i = 0; i < model.output_count; i++) {
            outputs.push_back(buffers.emplace_back(blank_output(i).bytes.size(), placement).bytes.data());
        }
        size = model.workspace_size(dims.data(), parallel ? parallel->threads : 1);
        workspace = buffers.emplace_back(size, placement).bytes.data();
    }

    quench_status operator()(double *step_seconds = nullptr) {
        return model.run(dims.data(), inputs.data(), outputs.data(), shapes.data(), workspace, size, parallel,
                         step_seconds);
    }

    Array blank_output(int i) const {
        const int64_t *extents = shapes.at(i).extents;
        return Array::zeros(Type(model.outputs[i].type), {extents, extents + model.outputs[i].rank});
    }

    bool gives(const std::vector<Array> &expected) {
        bool same = (*this)() == QUENCH_OK;
        for (int i = 0; same && i < model.output_count; i++) {
            same = blank_output(i).shape == expected[i].shape &&
                   std::ranges::equal(expected[i].bytes,
                                      std::span(static_cast<std::byte *>(outputs[i]), expected[i].bytes.size()));
        }
        return same;
    }

    const quench_model &model;
    std::array<int64_t, 2> dims;
    const quench_parallel_for *parallel;
    std::deque<Guarded> buffers;
    std::vector<const void *> inputs;
    std::vector<void *> outputs;
    std::array<quench_shape, 3> shapes{};
    void *workspace = nullptr;
    size_t size = 0;
};

std::shared_ptr<quench_parallel_for> make_pool(const quench_model &model, int threads) {
    return {model.pool_create(threads), model.pool_destroy};
}

TEST_CASE("a run stays inside its buffers, wherever they lie, whatever they held and on any number of threads") {
    const Model compiled = make_model();
    const quench_model &model = compiled.description();
    for (const auto &[batch, length] : {std::pair{1, 1}, {1, 32}, {3, 7}, {4, 70}}) {
        const std::vector<Array> inputs = make_inputs(batch, length), expected = compiled.run(inputs);
        CHECK(expected[1].to<int>() == std::vector{13, 10, 12});
        CHECK(expected[2].shape[1] == std::ranges::count_if(inputs[0].as<float>(), [](float x) { return x > 0.5F; }));
        for (const int threads : {1, 2, 5}) {
            const auto pool = make_pool(model, threads);
            for (const Placement placement : {Placement::after_guard, Placement::before_guard, Placement::unaligned}) {
                INFO(batch, " x ", length, " on ", threads, " threads, placement ", int(placement));
                CHECK(Run(model, inputs, placement, pool.get()).gives(expected));
            }
        }
    }
}

TEST_CASE("eight overlapping runs that share a pool agree") {
    const Model compiled = make_model();
    const auto pool = make_pool(compiled.description(), 2);
    std::deque<Run> runs;
    std::vector<std::vector<Array>> expected;
    for (int i = 0; i < 8; i++) {
        runs.emplace_back(compiled.description(), make_inputs(2, 60 + i), Placement::after_guard, pool.get());
        expected.push_back(compiled.run(make_inputs(2, 60 + i)));
    }
    std::atomic<int> right = 0;
    {
        std::deque<std::jthread> callers;
        for (int i = 0; i < 8; i++) {
            callers.emplace_back([&, i] {
                for (int round = 0; round < 50; round++) right += runs[i].gives(expected[i]) ? 1 : 0;
            });
        }
    }
    CHECK(right == 8 * 50);
}

TEST_CASE("a run takes less than 64 KiB of stack") {
    const Model compiled = make_model();
    Run run(compiled.description(), make_inputs(4, 70));
    const Guarded stack(size_t(64) << 10, Placement::after_guard);
    static Run *current = nullptr;
    static quench_status status = QUENCH_NULL_POINTER;
    current = &run;

    ucontext_t caller, callee;
    getcontext(&callee);
    callee.uc_stack = {.ss_sp = stack.bytes.data(), .ss_size = stack.bytes.size()};
    callee.uc_link = &caller;
    makecontext(&callee, [] { status = (*current)(); }, 0);
    swapcontext(&caller, &callee);
    CHECK(status == QUENCH_OK);
}

TEST_CASE("a workspace serves every smaller shape") {
    const Model compiled = make_model();
    const auto size = [&](int64_t batch, int64_t length, int threads) {
        return compiled.description().workspace_size(std::array{batch, length}.data(), threads);
    };
    for (int64_t batch = 1; batch <= 4; batch++) {
        for (int64_t length = 1; length <= 70; length++) {
            const size_t here = size(batch, length, 2);
            REQUIRE(here >= std::max({size(batch, length, 1), size(batch - 1, length, 2), size(batch, length - 1, 2)}));
        }
    }
    CHECK(size(4, 70, 1) > size(1, 1, 1));
}

TEST_CASE("misuse gets a status") {
    const Model compiled = make_model();
    const quench_model &model = compiled.description();
    const auto status_after = [&](const std::function<void(Run &)> &spoil) {
        Run run(model, make_inputs(2, 5));
        spoil(run);
        return run();
    };
    CHECK(status_after([](Run &) {}) == QUENCH_OK);
    CHECK(status_after([](Run &run) { run.inputs[1] = nullptr; }) == QUENCH_NULL_POINTER);
    CHECK(status_after([](Run &run) { run.outputs[2] = nullptr; }) == QUENCH_NULL_POINTER);
    CHECK(status_after([](Run &run) { run.workspace = nullptr; }) == QUENCH_NULL_POINTER);
    CHECK(status_after([](Run &run) { run.size--; }) == QUENCH_WORKSPACE_TOO_SMALL);
    for (const int64_t length : {int64_t(0), int64_t(-1), int64_t(71), INT64_MAX, INT64_MIN}) {
        CHECK(status_after([&](Run &run) { run.dims[1] = length; }) == QUENCH_BAD_DIMENSION);
        CHECK(model.workspace_size(std::array{int64_t(1), length}.data(), 1) == 0);
    }
    const std::array<int64_t, 3> bad_picks = {0, 4, 0};
    CHECK(status_after([&](Run &run) { run.inputs[1] = bad_picks.data(); }) == QUENCH_INDEX_OUT_OF_RANGE);
    CHECK(model.run(nullptr, nullptr, nullptr, nullptr, nullptr, 0, nullptr, nullptr) == QUENCH_NULL_POINTER);
    CHECK(std::string(model.status_message(QUENCH_WORKSPACE_TOO_SMALL)) == "workspace too small");
}

TEST_CASE("the tables describe the model, and steps can be timed") {
    const Model compiled = make_model();
    const quench_model &model = compiled.description();
    CHECK(model.target() == parse_target("host").name);
    REQUIRE(model.dim_count == 2);
    CHECK(std::string(model.dims[1].name) == "S");
    CHECK(std::tuple(model.dims[1].min, model.dims[1].max, model.dims[1].typical) == std::tuple(1, 70, 32));
    const quench_tensor_info &x = model.inputs[0];
    CHECK(std::vector(x.shape, x.shape + x.rank) == std::vector<int64_t>{-1, -1, 19});
    CHECK(std::vector(x.free_dim, x.free_dim + x.rank) == std::vector{0, 1, -1});
    CHECK(model.outputs[2].type == QUENCH_INT64);

    std::vector<double> seconds(compiled.kernels().size(), 100);
    CHECK(Run(model, make_inputs(4, 70))(seconds.data()) == QUENCH_OK);
    CHECK(std::ranges::min(seconds) >= 100);
    CHECK(std::ranges::max(seconds) > 100);
}

TEST_CASE("dimensions that make a tensor too large, or that the model cannot take, are bad") {
    const Model compiled(R"(g (float[A,1,1] a, float[B,1] b, float[C] c, float[D] d) => (float[?] y, float[?,2] pairs) {
                                ab = Add(a, b)
                                abc = Add(ab, c)
                                y = ReduceMax<keepdims = 0>(abc, axes)
                                pairs = Reshape(d, shape)
                            })",
                         {{"axes", Array::of(Type::s64, {2}, std::vector{0, 1})},
                          {"shape", Array::of(Type::s64, {2}, std::vector{-1, 2})}});
    const auto is_good = [&](std::array<int64_t, 4> dims) {
        return compiled.description().workspace_size(dims.data(), 1) > 0;
    };
    CHECK(is_good({1000, 1000, 2000, 6}));
    CHECK_FALSE(is_good({1000, 1000, 2200, 6}));
    CHECK_FALSE(is_good({1 << 22, 1 << 21, 1 << 21, 6})); // wraps around to 0
    CHECK_FALSE(is_good({max_elements, max_elements, max_elements, 6}));
    CHECK_FALSE(is_good({1, 1, 1, 7}));
}

} // namespace
} // namespace quench::testing
