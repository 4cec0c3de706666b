// The constants of the exact integer Winograd F(4x4, 3x3), which packing and the algorithm share.
//
// With these matrices transformed inputs stay within 100 * 255 and weights within 144 * 128, so both fit int16. The
// result is 576 = 9 * 64 times the true sum, modulo 2^32. Multiplying by the inverse of 9 and shifting by 6 recovers
// the sum whenever it lies within +-2^25.
#pragma once
#include <cstdint>

namespace quench {

constexpr int winograd_weight_matrix[6][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4}, {1, 2, 4}, {1, -2, 4}, {0, 0, 6}};

/// Sums of uint8 x int8, before the bias, must lie strictly within this of 0.
constexpr int64_t winograd_sum_limit = 1 << 25;

} // namespace quench
