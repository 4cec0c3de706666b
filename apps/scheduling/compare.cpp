// Runs the layer as each of the three builds has it. No schedule changes a bit.
#include "by_generator.h"
#include "by_hand.hpp"
#include "by_me.hpp"

#include <HalideBuffer.h>

#include <algorithm>
#include <cstdio>
#include <random>
#include <vector>

int main() {
    constexpr int elements = 56 * 56 * 64;
    std::vector<uint8_t> x(elements), by_hand_y(elements), by_me_y(elements), by_generator_y(elements);
    std::ranges::generate(x, std::mt19937());

    if (by_hand_runner().run({.x = x}, {.y = by_hand_y}) != QUENCH_OK) return 1;
    if (by_me_runner().run({.x = x}, {.y = by_me_y}) != QUENCH_OK) return 1;
    Halide::Runtime::Buffer<uint8_t> input(x.data(), elements), output(by_generator_y.data(), elements);
    if (by_generator(input, output) != 0) return 1;

    const bool agree = by_me_y == by_hand_y && by_generator_y == by_hand_y;
    const auto [low, high] = std::ranges::minmax(by_hand_y);
    std::printf("results from %d to %d: %s\n", low, high, agree ? "all the same" : "they differ");
    return agree ? 0 : 1;
}
