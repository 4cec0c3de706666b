// Layers on the matrix unit. Any x86 machine checks that LLVM finds registers for their tiles.
#include "compiler/system/temporary_folder.h"
#include "tests/support/model.h"

namespace quench::testing {
namespace {

#ifdef __x86_64__
void check_random_layer(uint64_t seed) {
    Random random(seed);
    const int64_t groups = random.integer(0, 3) == 0 ? random.integer(2, 3) : 1, taps = 2 * random.integer(0, 1) + 1;
    const int64_t inputs = random.integer(0, 1) != 0 ? 16 * random.integer(1, 17) : random.integer(1, 270);
    const int64_t outputs = groups * random.integer(1, taps == 1 ? 300 : 70), stride = random.integer(1, 2);
    std::vector<int64_t> shape = {random.integer(1, 2), groups * inputs, random.integer(1, 5), random.integer(1, 70)};
    std::vector<std::string> extents;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        const bool is_free = axis != 1 && random.integer(0, 1) != 0;
        extents.push_back(is_free ? fmt::format("d{}", axis) : std::to_string(shape[axis]));
    }
    const std::string text = fmt::format(
        "g (uint8[{}] x) => (y) {{ y = ConvInteger <group = {}, strides = [{}, {}], pads = [{}]> (x, w, z) }}",
        fmt::join(extents, ","), groups, stride, stride, fmt::join(std::vector(4, taps / 2), ","));
    const ModelFile file(text,
                         {{"w", random.array(Type::s8, {outputs, inputs, taps, taps})}, {"z", scalar(Type::u8, 7)}});
    Knobs knobs = {{"matrix", 1}};
    for (const auto &[name, largest] :
         Knobs{{"vectors", 5}, {"width", 32}, {"height", 2}, {"band", 4}, {"split_channels", 2}}) {
        if (random.integer(0, 2) == 0) knobs[name] = int(random.integer(1, largest));
    }
    for (const char *name : {"prefetch", "align_input"}) knobs[name] = int(random.integer(0, 1));
    INFO("seed ", seed, ": ", text, " to ", outputs, " with ", text_of(KernelChoice{.knobs = knobs}));

    const Target target = parse_target("x86-64-amx");
    const CompileOptions options{.model = file.path(), .targets = {target}, .schedule = {.all = {.knobs = knobs}}};
    if (!host_can_run(target)) {
        const TemporaryFolder folder;
        CHECK(std::filesystem::exists(compile(options, folder.path()).archive));
        return;
    }
    const Model tiled(file, options);
    const Model plain(file, {.targets = {parse_target("x86-64-avx2")}, .schedule = {.all = {.scheduler = "plain"}}});
    for (const int64_t free_extent : {0, 1, 2, 17, 33}) {
        for (size_t axis = 2; axis < shape.size() && free_extent != 0; axis++)
            shape[axis] = extents[axis][0] == 'd' ? std::min<int64_t>(free_extent, axis == 2 ? 3 : 99) : shape[axis];
        const Array x = random.array(Type::u8, shape);
        CHECK(difference(tiled.run({x}, 2).at(0), plain.run({x}).at(0)) == "");
    }
}

TEST_CASE("random layers give the same sums on the matrix unit, at any free size") {
    for (uint64_t seed = 0; seed < 12; seed++) check_random_layer(seed);
}
#endif

} // namespace
} // namespace quench::testing
