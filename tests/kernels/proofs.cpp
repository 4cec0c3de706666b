// Arithmetic that is exact only for some weights, on the very boundary of each proof. Winograd's sums wrap around
// 32 bits on the way (generators/winograd.h), and pairs of byte products saturate (compiler/kernels/safe_pairs.h).
#include "generators/winograd.h"

#include "generators/kernel_spec.h"
#include "tests/kernels/convolutions.h"
#include "tests/support/compiled_graph.h"
#include "tests/support/model.h"

namespace quench::testing {
namespace {

constexpr int64_t inputs = 240, outputs = 4, side = 7, terms = 9 * inputs;
/// The most that a channel's weights of one sign may add up to.
constexpr int64_t largest_total = (winograd_sum_limit - 1) / 255;

/// Channel 0 has positive weights that add up to `positive`, channel 1 negative ones, and the others both.
Array extreme_weights(int64_t positive, int64_t negative) {
    std::vector<int64_t> weights(outputs * terms);
    const auto fill = [&](int64_t first, int64_t step, int64_t total, int64_t largest) {
        for (int64_t i = first; total != 0; i += step) total -= weights[i] = total / largest > 0 ? largest : total;
    };
    fill(0, 1, positive, 127);
    fill(terms, 1, -negative, -128);
    for (const int64_t phase : {0, 1}) {
        fill((2 + phase) * terms + phase, 2, largest_total, 127);
        fill((2 + phase) * terms + 1 - phase, 2, -largest_total, -128);
    }
    return Array::of(Type::s8, {outputs, inputs, 3, 3}, weights);
}

/// What `add_convolution` is to give.
Array direct_sums(const Array &input, const Array &weights) {
    const int64_t channels = weights.shape[0], depth = weights.shape[1], taps = weights.shape[2], size = input.shape[2];
    const int64_t group_outputs = channels * depth / input.shape[1], length = depth * taps * taps;
    std::vector<int64_t> sums(channels * size * size);
    for (int64_t i = 0; i < std::ssize(sums); i++) {
        const int64_t channel = i / (size * size);
        for (int64_t term = 0; term < length; term++) {
            const int64_t y = i / size % size + term / taps % taps - taps / 2, x = i % size + term % taps - taps / 2;
            if (std::min(x, y) < 0 || std::max(x, y) >= size) continue;
            const int64_t plane = channel / group_outputs * depth + term / (taps * taps);
            sums[i] += int64_t(input.as<uint8_t>()[(plane * size + y) * size + x]) *
                       weights.as<int8_t>()[channel * length + term];
        }
    }
    return Array::of(Type::s32, {1, channels, size, size}, sums);
}

const ScheduleOptions wanting_winograd = {.all = {.knobs = {{"winograd", 1}}}};

bool uses_winograd(const Program &program) {
    return product_kernel(program).spec->product.value().algorithm == ProductSpec::Algorithm::winograd;
}

TEST_CASE("Winograd is exact with weights on the boundary of its proof") {
    const Array weights = extreme_weights(largest_total, largest_total);
    const std::vector<int64_t> shape = {1, inputs, side, side};
    Random random(1);
    Array white = random.array(Type::u8, shape, 255, 255), checks = white;
    for (int64_t i = 0; i < checks.size(); i += 2) checks.as<uint8_t>()[i] = 0;
    const auto [least, most] = std::ranges::minmax(direct_sums(white, weights).to<int64_t>());
    REQUIRE(std::min(-least, most) + 255 >= winograd_sum_limit);

    for (const Variant &variant : runnable_variants()) {
        INFO(variant.text());
        Graph graph;
        add_convolution(graph, weights, 1, side, std::identity());
        ScheduleOptions options = wanting_winograd;
        options.all.scheduler = variant.scheduler;
        const CompiledGraph compiled(graph, variant.target, options);
        REQUIRE(uses_winograd(compiled.program()));
        for (const Array &input : {white, checks, random.array(Type::u8, shape)})
            CHECK(difference(compiled.run({input})[0], direct_sums(input, weights)) == "");
    }
}

TEST_CASE("Winograd is declined one step beyond its proof, on either side") {
    for (const int side_beyond : {0, 1}) {
        Graph graph;
        add_convolution(graph, extreme_weights(largest_total + side_beyond, largest_total + 1 - side_beyond), 1, side,
                        std::identity());
        CHECK(!uses_winograd(select_kernels(graph, parse_target("host"), wanting_winograd)));
    }
}

/// Checks the sums on AVX2, and on AVX-512 if the CPU has it, also for the inputs that come nearest to saturating.
/// Tells how they were planned for AVX2.
ProductSpec check_byte_products(const Array &weights, int64_t groups, Random &random, Knobs knobs = {}) {
    knobs.insert({{"winograd", 0}, {"extra_percent", 100}});
    const std::vector<int64_t> shape = {1, groups * weights.shape[1], side, side};
    const std::array inputs = {random.array(Type::u8, shape, 255, 255), random.array(Type::u8, shape)};
    const std::array expected = {direct_sums(inputs[0], weights), direct_sums(inputs[1], weights)};
    const auto check_on = [&](const Target &target) {
        Graph graph;
        add_convolution(graph, weights, groups, side, std::identity());
        const CompiledGraph compiled(graph, target, {.all = {.knobs = knobs}});
        INFO(target.name);
        for (size_t i = 0; i < inputs.size(); i++) CHECK(difference(compiled.run({inputs[i]})[0], expected[i]) == "");
        return product_kernel(compiled.program()).spec->product.value();
    };
    if (const Target wide = parse_target("x86-64-avx512"); host_can_run(wide)) check_on(wide);
    return check_on(parse_target("x86-64-avx2"));
}

/// A 1x1 layer of 16 steps and 16 outputs, whose weights repeat `pair`.
std::vector<int> repeated_pairs(const std::array<int, 2> &pair) {
    std::vector<int> weights(size_t{16} * 64);
    for (size_t i = 0; i < weights.size(); i++) weights[i] = pair[i % 2];
    return weights;
}

TEST_CASE("a pair of byte products is cut one step beyond its proof") {
    if (!host_can_run(parse_target("x86-64-avx2"))) return;
    Random random(1);
    const std::vector<std::array<int, 3>> pairs_and_steps = {{64, 64, 16},   {127, 1, 16},    {-64, -64, 16},
                                                             {-128, 0, 16},  {-128, 127, 16}, {64, 65, 17},
                                                             {-128, -1, 17}, {127, 127, 17}};
    for (const auto [first, second, steps] : pairs_and_steps) {
        INFO(first, " and ", second);
        std::vector<int> weights = repeated_pairs({64, 64});
        weights[10] = first, weights[11] = second;
        const ProductSpec product = check_byte_products(Array::of(Type::s8, {16, 64, 1, 1}, weights), 1, random);
        CHECK(product.has_safe_pairs);
        CHECK(product.steps() == steps);
    }
}

TEST_CASE("steps form chains up to the boundary of their proof") {
    if (!host_can_run(parse_target("x86-64-avx2"))) return;
    Random random(1);
    const std::vector<std::array<int, 3>> pairs_and_chains = {{32, 32, 1}, {-32, -32, 1}, {64, -64, 1},
                                                              {32, 33, 0}, {-33, -32, 0}, {65, -64, 0}};
    for (const auto [first, second, chains] : pairs_and_chains) {
        INFO(first, " and ", second);
        const Array weights = Array::of(Type::s8, {16, 64, 1, 1}, repeated_pairs({first, second}));
        const ProductSpec product = check_byte_products(weights, 1, random);
        CHECK(product.has_safe_pairs);
        const StepLists lists = product.lists.value_or(StepLists{});
        CHECK(lists.has_chains == (chains == 1));
        CHECK(!lists.has_singles);
    }
}

TEST_CASE("lists follow the vectors that a schedule asks for, whatever else it asks") {
    if (!host_can_run(parse_target("x86-64-avx2"))) return;
    Random random(1);
    const Array weights = random.array(Type::s8, {56, 40, 1, 1}, -70, 70);
    for (const auto [wanted, vectors] : std::vector<std::array<int, 2>>{{1, 1}, {2, 2}, {3, 3}, {4, 4}, {5, 2}}) {
        const Knobs knobs = {{"vectors", wanted}, {"short_block", 0}, {"store_vectors", 4}, {"unroll", wanted}};
        CHECK(check_byte_products(weights, 1, random, knobs).lists.value_or(StepLists{0}).vectors == vectors);
    }
}

TEST_CASE("a schedule that chooses the width of weights gets words") {
    Graph graph;
    add_convolution(graph, Array::of(Type::s8, {16, 64, 1, 1}, repeated_pairs({1, 1})), 1, side, std::identity());
    const Program program =
        select_kernels(graph, parse_target("x86-64-avx2"), {.all = {.knobs = {{"wide_weights", 1}}}});
    CHECK(product_kernel(program).spec->product.value().factor_type == Type::s16);
}

TEST_CASE("lists of steps are exact for random layers") {
    if (!host_can_run(parse_target("x86-64-avx2"))) return;
    int with_both_kinds = 0, ragged = 0, with_short_block = 0;
    for (uint64_t seed = 0; seed < 16; seed++) {
        INFO("seed ", seed);
        Random random(seed);
        const int64_t groups = random.integer(1, 2), taps = 2 * random.integer(0, 1) + 1;
        const int64_t channels = groups * 8 * random.integer(2, 7), usual = random.integer(30, 55);
        Array weights = random.array(Type::s8, {channels, random.integer(1, 90), taps, taps}, -usual, usual);
        for (int8_t &weight : weights.as<int8_t>()) {
            if (random.integer(0, 40) == 0)
                weight = int8_t(random.integer(-128, 127));
            else if (random.integer(0, 2) != 0)
                weight /= 3;
        }
        const StepLists lists = check_byte_products(weights, groups, random).lists.value_or(StepLists{});
        with_both_kinds += int(lists.has_chains && lists.has_singles);
        ragged += int(lists.are_ragged);
        with_short_block += int(channels / 8 % lists.vectors != 0);
    }
    CHECK(with_both_kinds >= 4);
    CHECK(ragged >= 4);
    CHECK(with_short_block >= 1);
}

} // namespace
} // namespace quench::testing
