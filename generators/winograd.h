// The constants of exact integer Winograd convolution, which packing and the algorithm share.
//
// Along an axis of 3 or 4 taps, 6 multiplies give 4 or 3 results. An axis of one tap is not transformed. Transformed
// inputs stay within 100 * 255, and weights from -256 * 128 to below its opposite, so both fit int16.
//
// Each transformed axis scales the result by 24 = 3 * 8, modulo 2^32. Multiplying by the inverse of 3 and shifting by
// 3, once or twice, recovers the sum whenever it lies within +-2^25.
#pragma once
#include <cstdint>

namespace quench {

struct WinogradAxis {
    explicit WinogradAxis(int64_t count) : taps(int(count)), points(count == 1 ? 1 : 6), tile(points + 1 - taps) {}

    /// The share of a tap in the transformed weight at a point: 0, 1, -1, 2, -2 and infinity.
    int weight_factor(int point, int tap) const {
        constexpr int powers[5][4] = {{6, 0, 0, 0}, {-4, -4, -4, -4}, {-4, 4, -4, 4}, {1, 2, 4, 8}, {1, -2, 4, -8}};
        return taps == 1 ? 1 : point < 5 ? powers[point][tap] : tap == taps - 1 ? 6 : 0;
    }

    int taps;
    int points; ///< the inputs, and the multiplies, for a tile
    int tile;   ///< of results
};

/// Sums of uint8 x int8, before the bias, must lie strictly within this of 0.
constexpr int64_t winograd_sum_limit = 1 << 25;

} // namespace quench
