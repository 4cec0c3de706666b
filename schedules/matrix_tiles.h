// Sums of byte products on a matrix unit (Intel's AMX), which multiplies a tile of up to 16 pixels x 64 inputs by one
// of 64 inputs x 16 channels. Halide's own support keeps a single tile of sums, which leaves the unit waiting for
// loads.
#pragma once
#include <Halide.h>

namespace quench {

/// Marks the loops of `sums` that tiles can take over. The channel is its first argument, in whole vectors, and
/// `pixels` span up to 32 x 1 or 16 x 2. Its update runs over a group of 4, and then over a multiple of `steps`.
void schedule_matrix_tiles(Halide::Func sums, const std::vector<Halide::Var> &pixels, int steps);

/// A lowering pass that replaces such loops by Halide's tile operations. They span at most `width` x `height` pixels.
/// A kernel may have only one such sum, as a tile register keeps its shape throughout a function.
std::unique_ptr<Halide::Internal::IRMutator> matrix_tile_extractor(int width, int height);

} // namespace quench
