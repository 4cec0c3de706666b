#include "apps/workbench/candidates.h"
#include "apps/workbench/kernel_check.h"
#include "apps/workbench/schedule_file.h"
#include "apps/workbench/turns.h"
#include "tests/support/model.h"

#include <doctest/doctest.h>

namespace quench::testing {
namespace {

Program program_for(const CompileOptions &options, const KernelChoice &choice) {
    Graph graph = import_model(options.model, {});
    return select_kernels(graph, options.targets[0], {.all = choice});
}

} // namespace

TEST_CASE("the check passes right kernels, and catches one whose constants are wrong") {
    Random random(1);
    const ModelFile file(R"(g (uint8[1,6,6,16] x) => (uint8[1,6,6,32] y)
        <float s = {0.03}, uint8 z = {128}, float ws = {0.002}, int8 wz = {0}> {
        y = com.microsoft.QLinearConv <pads = [1,1,1,1], channels_last = 1> (x, s, z, w, ws, wz, s, z) })",
                         {{"w", random.array(Type::s8, {32, 16, 3, 3})}});
    const CompileOptions options{.model = file.path(), .targets = {parse_target("host")}};
    KernelCheck check(options, program_for(options, {"plain", {}, {{"winograd", 0}}}));
    const std::string conv = "conv 3x3 16->32 1x6x6 uint8";

    Program winograd = program_for(options, {.knobs = {{"winograd", 1}}});
    CHECK(check.failures(winograd, {conv}, 60).empty());
    for (auto &constant : winograd.constants) {
        Array changed = *constant;
        if (changed.type == Type::s32) changed.as<int32_t>()[31] += 1000;
        constant = std::make_shared<Array>(changed);
    }
    CHECK(check.failures(winograd, {conv}, 60)[conv].starts_with("it differs from the plain schedule"));
    CHECK(check.failures(program_for(options, {"Li2018", {{"no_such", "1"}}}), {conv}, 60).contains(conv));
}

TEST_CASE("the check tells a change of layout from a change of schedule") {
    const ModelFile file(R"(g (float[1,12,6,6] x, float[4,32] a, float[32,64] b) => (float[1,12,4,4] y, float[4,64] p) {
        y = Conv <group = 2> (x, w)
        p = MatMul(a, b) })",
                         {{"w", Array::zeros(Type::f32, {12, 6, 3, 3})}});
    const CompileOptions options{.model = file.path(), .targets = {parse_target("host")}};
    const KernelCheck check(options, program_for(options, {"plain"}));
    const std::string conv = "float conv 3x3 in 2 groups 12->12 1x4x4 float32",
                      matmul = "float matmul 32->64 4 float32";

    const Program retiled = program_for(options, {.knobs = {{"width", 1}}});
    CHECK(check.keeps_layouts(retiled, conv));
    CHECK(check.keeps_layouts(retiled, matmul));
    const Program moved = program_for(options, {.knobs = {{"pad_groups", 0}, {"pack", 1}}});
    CHECK_FALSE(check.keeps_layouts(moved, conv));
    CHECK_FALSE(check.keeps_layouts(moved, matmul));
}

TEST_CASE("candidates are distinct, stay in range, start with the algorithm and run out") {
    const Kernel plain{.choice = {.knobs = {{"method", 0}}}, .knob_ranges = {{"method", {0, 1}}}};
    const Kernel built{.choice = {.knobs = {{"method", 0}, {"size", 6}, {"fixed", 2}}},
                       .knob_ranges = {{"method", {0, 1}}, {"size", {4, 9}}, {"fixed", {2, 2}}}};
    for (uint32_t seed = 0; seed < 20; seed++) {
        INFO(seed);
        Candidates candidates(plain, seed);
        CHECK(candidates.next({}, built) == KernelChoice{.knobs = {{"method", 1}}});
        std::set<std::string> texts, schedulers;
        while (const std::optional<KernelChoice> choice = candidates.next({}, built)) {
            REQUIRE(texts.insert(text_of(*choice)).second);
            schedulers.insert(choice->scheduler);
            for (const auto &[name, value] : choice->knobs)
                CHECK(value == std::clamp(value, built.knob_ranges.at(name).low, built.knob_ranges.at(name).high));
        }
        CHECK(schedulers.size() == autoschedulers.size() + 1);
    }
}

TEST_CASE("a ratio survives a disturbance and a change of clock speed") {
    CHECK(median_ratio({9, 90, 9, 18, 18}, {10, 10, 10, 20, 70}) == doctest::Approx(0.9));
}

TEST_CASE("a schedule file reads back as written, and a plug-in moves with it") {
    const TemporaryFolder folder;
    const auto schedules = [](const std::filesystem::path &home) {
        return ScheduleFile{{"arm64", {}},
                            {"x86-64",
                             {{"a \"b\"", {.knobs = {{"x", -1}}}},
                              {"c", choice_named("auto")},
                              {"d", choice_named(home / "mine.so")}}}};
    };
    write_schedule_file(folder.path() / "old" / "s.json", schedules(folder.path() / "old"));
    std::filesystem::rename(folder.path() / "old", folder.path() / "new");
    CHECK(read_schedule_file(folder.path() / "new" / "s.json") == schedules(folder.path() / "new"));
}

} // namespace quench::testing
