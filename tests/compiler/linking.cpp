// Generated files as users meet them: included, linked and run on other CPUs.
#include "compiler/system/files.h"
#include "compiler/system/processes.h"
#include "compiler/system/temporary_folder.h"
#include "tests/compiler/folders.h"
#include "tests/support/model.h"

#include <sstream>

namespace quench::testing {
namespace {
namespace fs = std::filesystem;
using doctest::Contains;
using Words = std::vector<std::string>;

ModelFile convolution() {
    return ModelFile(R"(g (uint8[1,8,8,8] x) => (uint8[1,16,8,8] y) {
                            y = QLinearConv<pads = [1, 1, 1, 1]>(x, s, z, w, ws, wz, ys, z)
                        })",
                     {{"s", scalar(0.5F)},
                      {"z", scalar(Type::u8, 120)},
                      {"w", Random(1).array(Type::s8, {16, 8, 3, 3})},
                      {"ws", scalar(0.01F)},
                      {"wz", scalar(Type::s8, 0)},
                      {"ys", scalar(4.0F)}});
}

/// Prints the target, the status and a checksum.
constexpr std::string_view convolution_program = R"(
#include "conv.h"
#include <stdio.h>
static uint8_t x[CONV_INPUT_X_ELEMENTS], y[CONV_OUTPUT_Y_ELEMENTS], workspace[CONV_WORKSPACE_SIZE(2)];
int main(void) {
    for (unsigned i = 0; i < sizeof x; i++) x[i] = (uint8_t)(i * 37);
    quench_parallel_for *pool = conv_pool_create(2);
    quench_status status = conv_run(&(conv_inputs){x}, &(conv_outputs){y}, workspace, sizeof workspace, pool);
    conv_pool_destroy(pool);
    uint32_t sum = 0;
    for (unsigned i = 0; i < sizeof y; i++) sum = sum * 31 + y[i];
    printf("%s %d %u", conv_target() ? conv_target() : "none", (int)status, (unsigned)sum);
})";

std::string expected_checksum(const ModelFile &file) {
    Array x = Array::zeros(Type::u8, {1, 8, 8, 8});
    for (size_t i = 0; i < x.bytes.size(); i++) x.bytes[i] = std::byte(i * 37);
    const std::vector<uint32_t> y = Model(file).run({x}).at(0).to<uint32_t>();
    uint32_t sum = 0;
    for (const uint32_t value : y) sum = sum * 31 + value;
    return std::to_string(sum);
}

/// Builds `program` from one source file and the libraries in `folder`, under strict warnings.
void build_program(const fs::path &folder, Words command, const std::string &file, std::string_view source) {
    write_whole_file(folder / file, source);
    command.insert(command.begin() + 1, {file, "-o", "program", "-pedantic", "-Wall", "-Wextra", "-Wconversion",
                                         "-Werror", "-Wl,--fatal-warnings"});
    run_tool(command, folder);
}

void build_convolution(const ModelFile &file, const std::vector<Target> &targets, const std::string &cc) {
    compile({.model = file.path(), .name = "conv", .targets = targets, .cc = cc}, file.folder());
    build_program(file.folder(), {cc, "-std=c99", "-static", "libconv.a", "-lm", "-pthread"}, "main.c",
                  convolution_program);
}

/// The program's line, without the emulator's warnings before it.
std::string run_on(const ModelFile &file, const std::string &emulator, const std::string &cpu) {
    const std::string output = run_tool({emulator, "-cpu", cpu, "./program"}, file.folder());
    return output.substr(output.rfind('\n') + 1);
}

TEST_CASE("one x86 archive picks its variant by CPU and gives the same bits, or else a status") {
    const ModelFile file = convolution();
    const std::string sum = expected_checksum(file), cc = "x86_64-linux-gnu-gcc";
    const auto line = [&](const std::string &target) { return fmt::format("{} 0 {}", target, sum); };
    std::vector<Target> targets = variants_of(Architecture::x86_64);
    std::ranges::reverse(targets);
    build_convolution(file, targets, cc);
    CHECK(run_on(file, "qemu-x86_64", "qemu64") == line("x86-64"));
    CHECK(run_on(file, "qemu-x86_64", "Nehalem") == line("x86-64"));
    CHECK(run_on(file, "qemu-x86_64", "Haswell") == line("x86-64-avx2"));
    CHECK(run_on(file, "qemu-x86_64", "Haswell,-xsave") == line("x86-64"));
    CHECK(run_on(file, "qemu-x86_64", "Haswell,-fma") == line("x86-64"));
    if (const Target host = parse_target("host"); host.architecture == Architecture::x86_64) {
        CHECK(run_tool({"./program"}, file.folder()) == line(host.name));
    }

    build_convolution(file, {parse_target("x86-64-vnni")}, cc);
    CHECK(run_on(file, "qemu-x86_64", "Haswell") == fmt::format("none {} 0", int(QUENCH_UNSUPPORTED_CPU)));
}

TEST_CASE("a signal stack that is too small for AMX's tiles leaves a program the next best variant") {
    if (!host_can_run(parse_target("x86-64-amx"))) return;
    const ModelFile file = convolution();
    compile({.model = file.path(), .name = "conv", .targets = variants_of(Architecture::x86_64)}, file.folder());
    const std::string small_stack = R"(
        #include <signal.h>
        static char stack[8192];
        __attribute__((constructor)) static void use_stack(void) {
            sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, 0);
        })";
    build_program(file.folder(), {"cc", "libconv.a", "-lm", "-pthread"}, "main.c",
                  small_stack + std::string(convolution_program));
    CHECK(run_tool({"./program"}, file.folder()) == "x86-64-vnni 0 " + expected_checksum(file));
}

TEST_CASE("VNNI code has none of the instructions that only AMD has") {
    // Padding three bytes to four is a shuffle for which LLVM picks INSERTQ on Zen 4.
    const ModelFile file("g (uint8[5,7] a, int8[7,19] b) => (int32[5,19] y) { y = MatMulInteger(a, b) }");
    compile({.model = file.path(), .targets = {parse_target("x86-64-vnni")}}, file.folder());
    const std::string code = run_tool({"x86_64-linux-gnu-objdump", "-d", "libmodel.a"}, file.folder());
    const auto has = [&](const std::string &instruction) { return code.find("\t" + instruction) != std::string::npos; };
    CHECK(has("vpdpbusd"));
    CHECK_FALSE(has("insertq"));
    CHECK_FALSE(has("extrq"));

    const Array a = Array::of(Type::u8, {5, 7}, std::vector(35, 200)), b = Random(1).array(Type::s8, {7, 19});
    std::vector<int> sums(5 * 19);
    for (size_t i = 0; i < sums.size(); i++) {
        for (size_t k = 0; k < 7; k++) sums[i] += 200 * b.as<int8_t>()[k * 19 + i % 19];
    }
    CHECK(Model(file).run({a, b}).at(0).to<int>() == sums);
}

TEST_CASE("one Arm archive gives the same bits with and without dot products") {
    const ModelFile file = convolution();
    const std::string sum = expected_checksum(file);
    build_convolution(file, variants_of(Architecture::arm64), "aarch64-linux-gnu-gcc");
    CHECK(run_on(file, "qemu-aarch64", "cortex-a53") == fmt::format("arm64 0 {}", sum));
    CHECK(run_on(file, "qemu-aarch64", "cortex-a76") == fmt::format("arm64-dot 0 {}", sum));
}

/// Its names would break out of a comment or a string, or are no identifiers.
ModelFile awkward_names() {
    return ModelFile(
        R"(g (float["*/ n ??/"] "class", float["*/ n ??/"] "a\"; /* é\\") => (float[?] "7", int64[1,?] "EOF") {
                            "7" = Mul("class", "a\"; /* é\\")
                            "EOF" = NonZero("7")
                        })");
}

TEST_CASE("two libraries with equal kernels live in one C program and in one C++ program") {
    const ModelFile file = awkward_names();
    for (const char *name : {"one", "two"}) {
        compile({.model = file.path(), .name = name, .import = {.dims = {{"*/ n ?\?/", {1, 9, 3}}}}}, file.folder());
    }
    const Words libraries = {"-Wl,--whole-archive", "libone.a", "libtwo.a", "-Wl,--no-whole-archive", "-pthread"};

    Words c = {"cc", "-std=c99", "-nodefaultlibs"};
    c.insert(c.end(), libraries.begin(), libraries.end());
    c.insert(c.end(), {"-lm", "-lc"});
    build_program(file.folder(), c, "main.c", R"(
#include <stdio.h>
#include "one.h"
#include "two.h"
static char workspace[ONE_WORKSPACE_SIZE(2)];
int main(void) {
    const float a[] = {2, 0, 4};
    float square[ONE_OUTPUT_OUTPUT_7_ELEMENTS], cube[3];
    int64_t found[ONE_OUTPUT_EOF_ELEMENTS];
    two_shapes shapes;
    quench_parallel_for *pool = two_pool_create(2);
    if (one_workspace_size(&(one_dims){.n = ONE_DIM_N_MAX}, 2) != sizeof workspace) return 1;
    if (one_run(&(one_dims){3}, &(one_inputs){.input_class = a, .a = a}, &(one_outputs){square, found}, NULL, workspace,
                sizeof workspace, pool) != QUENCH_OK) return 2;
    if (two_run(&(two_dims){3}, &(two_inputs){a, square}, &(two_outputs){.output_7 = cube, .eof = found}, &shapes,
                workspace, sizeof workspace, NULL) != QUENCH_OK) return 3;
    if (one_run(NULL, NULL, NULL, NULL, workspace, sizeof workspace, NULL) != QUENCH_NULL_POINTER) return 4;
    one_pool_destroy(pool);
    printf("%g %g %d %d %s %s", cube[0], cube[2], (int)shapes.eof.extents[1], (int)found[1], ONE_INPUT_A_NAME,
           two_model.dims[0].name);
})");
    CHECK(run_tool({"./program"}, file.folder()) == "8 64 2 2 a\"; /* é\\ */ n ?\?/");

    Words cpp = {"c++", "-std=c++20", "-fno-exceptions"};
    cpp.insert(cpp.end(), libraries.begin(), libraries.end());
    build_program(file.folder(), cpp, "main.cpp", R"(
#include <cstdio>
#include "one.hpp"
#include "two.hpp"
int main() {
    const float a[] = {2, 0, 4};
    float square[3];
    int64_t found[3];
    one_shapes shapes;
    one_runner one(2);
    if (one.run({.n = 3}, {.input_class = a, .a = a}, {square, found}, &shapes) != QUENCH_OK) return 1;
    if (two_runner().run({.n = 4}, {a, a}, {square, found}) != QUENCH_BAD_DIMENSION) return 2;
    if (one.run({.n = 3}, {a, a}, {std::span(square, 2), found}) != QUENCH_BAD_DIMENSION) return 3;
    std::printf("%g %d", square[2], int(shapes.eof.extents[1]));
})");
    CHECK(run_tool({"./program"}, file.folder()) == "16 2");
}

TEST_CASE("a library's global symbols all have its prefix, and it wants no heap, Halide or executable stack") {
    const ModelFile file = convolution();
    compile({.model = file.path(), .name = "conv", .shared = true}, file.folder());
    const auto output_of = [&](const Words &command) { return run_tool(command, file.folder()); };
    for (const Words &command :
         {Words{"nm", "-jg", "--defined-only", "libconv.a"}, Words{"nm", "-jD", "--defined-only", "libconv.so"}}) {
        std::istringstream symbols(output_of(command));
        int count = 0;
        for (std::string symbol; symbols >> symbol; count++) CHECK_MESSAGE(symbol.starts_with("conv_"), symbol);
        CHECK(count >= 8);
    }
    const std::string symbols = output_of({"nm", "-a", "libconv.a"});
    for (const char *unwanted : {"halide_", " U malloc", " U abort", " U _Z"}) {
        CHECK_MESSAGE(symbols.find(unwanted) == std::string::npos, symbols);
    }
    const std::string shared = output_of({"readelf", "-ldW", "libconv.so"});
    CHECK(shared.find("GNU_STACK") != std::string::npos);
    for (const char *unwanted : {" RWE ", "TEXTREL", "libstdc++", "libgcc"}) {
        CHECK_MESSAGE(shared.find(unwanted) == std::string::npos, shared);
    }
}

TEST_CASE("the bytes do not depend on folders or on the cache, and nothing else is left behind") {
    const ModelFile first = convolution(), second = convolution();
    const TemporaryFolder root;
    const auto build = [&](const ModelFile &file, const std::string &folder, const std::string &cache) {
        const TemporaryFolder temporary(root.path());
        const Setting place("QUENCH_CACHE", root.path() / cache), files("TMPDIR", temporary.path());
        int compiled = 0;
        const auto progress = [&](const std::string &, int done, int) { compiled = done; };
        compile({.model = file.path(), .shared = true, .progress = progress}, root.path() / folder);
        CHECK(contents_of(temporary.path()).empty());
        return compiled;
    };
    CHECK(build(first, "a", "cache") > 0);
    CHECK(build(second, "b $(c) 'd'", "another cache") > 0);
    CHECK(build(second, "warm", "cache") == 0);

    const std::set<std::string> files = {"libmodel.a", "libmodel.so", "model.h", "model.hpp"};
    for (const char *folder : {"b $(c) 'd'", "warm"}) {
        REQUIRE(contents_of(root.path() / folder) == files);
        for (const std::string &file : files) {
            const bool same = read_whole_file(root.path() / "a" / file) == read_whole_file(root.path() / folder / file);
            CHECK_MESSAGE(same, file);
        }
    }
}

TEST_CASE("variants share their equal constants") {
    constexpr int64_t elements = 1 << 18;
    const ModelFile file("g (float[262144] x) => (float[262144] y) { y = Add(x, w) }",
                         {{"w", Random(1).array(Type::f32, {elements})}});
    const Artifacts artifacts =
        compile({.model = file.path(), .targets = variants_of(parse_target("host").architecture)}, file.folder());
    CHECK(artifacts.variants.size() > 1);
    CHECK(fs::file_size(artifacts.archive) < elements * sizeof(float) * 3 / 2);
}

TEST_CASE("a build that fails says why and writes nothing") {
    const ModelFile file = convolution();
    const TemporaryFolder root, cache;
    const Setting place("QUENCH_CACHE", cache.path()), files("TMPDIR", root.path());
    const auto refusal = [&](CompileOptions options) {
        options.model = file.path();
        return refusal_of([&] { compile(options, root.path() / "out"); });
    };
    const Target x86 = parse_target("x86-64"), arm = parse_target("arm64-dot");
    CHECK(refusal({.cc = "no-such-compiler"}) == Contains("cannot run 'no-such-compiler'"));
    CHECK(refusal({.targets = {x86}, .cc = "aarch64-linux-gnu-gcc"}) == Contains("a C compiler for x86_64 is needed"));
    CHECK(refusal({.targets = {x86, arm}}) == Contains("different architectures"));
    const doctest::String late = refusal({.jobs = 1, .kernel_time_limit = 0.001});
    CHECK(late == Contains("compiling the kernel"));
    CHECK(late == Contains("time limit of 0.001 s"));
    CHECK(contents_of(root.path()).empty());
}

} // namespace
} // namespace quench::testing
