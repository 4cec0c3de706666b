// The inner loops of typical layers, read from their assembly, so that any machine can check every target.
#include "compiler/system/files.h"
#include "compiler/system/temporary_folder.h"
#include "tests/kernels/convolutions.h"
#include "tests/support/arrays.h"

#include <doctest/doctest.h>

#include <fstream>

namespace quench::testing {
namespace {

using Lines = std::vector<std::string>;

int64_t count_with(const Lines &lines, const Lines &texts) {
    return std::ranges::count_if(lines, [&](const std::string &line) {
        return std::ranges::any_of(texts, [&](const std::string &text) { return line.find(text) != line.npos; });
    });
}

/// The run of instructions between two labels that has most of `multiplies`.
Lines busiest_block(const Kernel &kernel, const Target &target, const Lines &multiplies) {
    const TemporaryFolder folder;
    compile_kernel(kernel, target, "kernel", folder.path() / "kernel.o",
                   {{Listing::assembly, folder.path() / "kernel.s"}});
    std::ifstream assembly(folder.path() / "kernel.s");
    std::vector<Lines> blocks(1);
    for (std::string line; std::getline(assembly, line);) {
        if (line.starts_with(".LBB") || line.find(" %bb.") != line.npos) blocks.emplace_back();
        blocks.back().push_back(line);
    }
    return std::ranges::max(blocks, {}, [&](const Lines &block) { return count_with(block, multiplies); });
}

struct Layer {
    std::string name;
    std::vector<int64_t> weights;
    int64_t groups;
    int winograd;
};

Formula requantized(const Formula &sum) {
    return cast(Type::u8, apply(Op::round_small, {clamp(cast(Type::f32, sum) * 0.001, 0, 255)}));
}

void check_inner_loop(const Layer &layer, const std::string &target_name, const Lines &multiplies) {
    const Target target = parse_target(target_name);
    Graph graph;
    add_convolution(graph, Random(1).array(Type::s8, layer.weights), layer.groups, 28, requantized);
    const Program program = select_kernels(graph, target, {.all = {.knobs = {{"winograd", layer.winograd}}}});
    const Lines block = busiest_block(product_kernel(program), target, multiplies);
    INFO(layer.name, " on ", target_name);
    CHECK(count_with(block, multiplies) >= (multiplies[0] == "tdpbusd" ? 4 : 8));
    // A depthwise tile is one block with its epilogue, and has more weights than there are registers.
    if (layer.groups > 1) return;
    // LLVM's comments: "64-byte Spill", "32-byte Folded Reload". Those of 8 bytes are addresses.
    Lines spills;
    for (const std::string bytes : {"16", "32", "64", "1024"}) {
        for (const char *what : {"Spill", "Reload", "Folded"}) spills.push_back(" " + bytes + "-byte " + what);
    }
    CHECK(count_with(block, spills) == 0);
}

TEST_CASE("inner loops multiply with each target's dot product, and dense ones keep their vectors in registers") {
    const Layer pointwise{"1x1", {128, 256, 1, 1}, 1, 0}, direct{"3x3", {64, 64, 3, 3}, 1, 0},
        depthwise{"depthwise", {192, 1, 3, 3}, 192, 0}, winograd{"Winograd", {64, 64, 3, 3}, 1, 1};
    for (const Layer &layer : {pointwise, direct, depthwise}) {
        check_inner_loop(layer, "x86-64-vnni", {"vpdpbusd"});
        check_inner_loop(layer, "x86-64-avx2", {"vpmaddwd", "vpmaddubsw"});
        check_inner_loop(layer, "x86-64-avx512", {"vpmaddwd", "vpmaddubsw"});
        check_inner_loop(layer, "arm64-dot", {"sdot"});
    }
    for (const Layer &layer : {pointwise, direct}) check_inner_loop(layer, "x86-64-amx", {"tdpbusd"});
    check_inner_loop(winograd, "x86-64-vnni", {"vpdpwssd"});
    check_inner_loop(winograd, "x86-64-avx2", {"vpmaddwd"});
}

TEST_CASE("sums are rounded as vectors, and the instruction that narrows them is their clamp") {
    const auto check = [](const std::string &name, const std::string &narrow, const Lines &unwanted) {
        const Target target = parse_target(name);
        Graph graph;
        add_convolution(graph, Random(1).array(Type::s8, {64, 32, 1, 1}), 1, 28, requantized);
        const Lines block = busiest_block(product_kernel(select_kernels(graph, target, {})), target, {narrow});
        INFO(name);
        CHECK(count_with(block, {narrow}) >= 4);
        CHECK(count_with(block, unwanted) == 0);
    };
    check("x86-64", "packuswb", {"ss2si", "addps", "minps"});
    check("x86-64-avx2", "vpackuswb", {"ss2si", "vaddps", "vpmin", "vminps"});
    check("x86-64-vnni", "vpmovusdb", {"ss2si", "vaddps", "vpmin", "vminps"});
    check("arm64-dot", "sqxtun", {"fcvt", "smin", "fmin"});
}

TEST_CASE("a list of steps ends its loop, and needs no test within it") {
    const Target target = parse_target("x86-64-avx2");
    Graph graph;
    add_convolution(graph, Random(1).array(Type::s8, {64, 256, 1, 1}, -70, 70), 1, 28, std::identity());
    const Program program = select_kernels(graph, target, {});
    REQUIRE(product_kernel(program).spec->product.value().lists.value().are_ragged);
    const Lines block = busiest_block(product_kernel(program), target, {"vpmaddubsw"});
    const std::string label = block[0].substr(0, block[0].find(':'));
    CHECK(count_with(block, {"\t" + label}) == 1); // the jump back
}

TEST_CASE("a list of steps needs no test in a tile that may be short") {
    const Target target = parse_target("x86-64-avx2");
    Graph graph;
    add_convolution(graph, Random(1).array(Type::s8, {32, 64, 3, 3}, -45, 45), 1, 7, requantized);
    const Program program =
        select_kernels(graph, target, {.all = {.knobs = {{"vectors", 2}, {"width", 4}, {"height", 1}}}});
    const Kernel &kernel = product_kernel(program);
    const StepLists lists = kernel.spec->product.value().lists.value();
    REQUIRE((lists.has_chains && lists.has_singles && is_set(kernel.choice.knobs, "short_tile")));
    const TemporaryFolder folder;
    compile_kernel(kernel, target, "kernel", folder.path() / "kernel.o", {{Listing::stmt, folder.path() / "stmt"}});
    CHECK(read_whole_file(folder.path() / "stmt").find("if (uint32(") == std::string::npos);
}

TEST_CASE("AVX-512 multiplies bytes in whole vectors, though Halide emits halves") {
    const Target target = parse_target("x86-64-avx512");
    for (const int64_t channels : {48, 64}) {
        Graph graph;
        add_convolution(graph, Random(1).array(Type::s8, {channels, 256, 1, 1}, -30, 30), 1, 28, std::identity());
        const Lines block = busiest_block(product_kernel(select_kernels(graph, target, {})), target, {"vpmaddubsw"});
        CHECK(count_with(block, {"vpmaddubsw"}) >= 8);
        CHECK(count_with(block, {"%ymm"}) == 0);
    }
}

} // namespace
} // namespace quench::testing
