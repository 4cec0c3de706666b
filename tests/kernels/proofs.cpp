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

Array direct_sums(const Array &input, const Array &weights) {
    std::vector<int64_t> sums(outputs * side * side);
    for (int64_t i = 0; i < std::ssize(sums); i++) {
        for (int64_t term = 0; term < terms; term++) {
            const int64_t y = i / side % side + term / 3 % 3 - 1, x = i % side + term % 3 - 1;
            if (std::min(x, y) < 0 || std::max(x, y) >= side) continue;
            sums[i] += int64_t(input.as<uint8_t>()[(term / 9 * side + y) * side + x]) *
                       weights.as<int8_t>()[i / (side * side) * terms + term];
        }
    }
    return Array::of(Type::s32, {1, outputs, side, side}, sums);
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

TEST_CASE("pairs of byte products are exact on either side of the boundary of their proof") {
    const Target target = parse_target("x86-64-avx2");
    if (!host_can_run(target)) return;
    const std::vector<std::array<int, 3>> pairs_and_extra_steps = {{64, 64, 0},   {127, 1, 0},    {-64, -64, 0},
                                                                   {-128, 0, 0},  {-128, 127, 0}, {64, 65, 1},
                                                                   {-128, -1, 1}, {127, 127, 1}};
    for (const auto [first, second, extra_steps] : pairs_and_extra_steps) {
        INFO(first, " and ", second);
        std::vector<int> weights(64);
        weights[10] = first, weights[11] = second;
        Graph graph;
        add_convolution(graph, Array::of(Type::s8, {1, 64, 1, 1}, weights), 1, 1, std::identity());
        const CompiledGraph compiled(graph, target);
        const ProductSpec &product = product_kernel(compiled.program()).spec->product.value();
        CHECK(product.has_safe_pairs);
        CHECK(product.extra_steps == extra_steps);
        const Array white = Random(1).array(Type::u8, {1, 64, 1, 1}, 255, 255);
        CHECK(compiled.run({white})[0].to<int>()[0] == 255 * (first + second));
    }
}

} // namespace
} // namespace quench::testing
