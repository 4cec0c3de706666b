// The algorithms of all kernels: plain functions from Funcs to Funcs. Each hands back its stages, unscheduled.
//
// The output's arguments are the spec's axes. For a product those are the channel and then the pixel axes.
#pragma once
#include "generators/translator.h"

namespace quench {

struct MapStages {
    Halide::Func output;
    std::vector<InnerStage> inner;
};

struct DirectStages {
    Halide::Func output;
    Halide::Func factors; ///< the input, padded and converted: (channel, pixels...)
    Halide::Func sums;    ///< with the output's arguments; a second update has the single steps, if chains come first
    Halide::RDom taps;    ///< of the first: (place in the group, step, a tap for each pixel axis that has several...)

    Halide::RDom row; ///< with a row pitch, the update of `factors` that copies a row
};

struct DepthwiseStages {
    Halide::Func output;
    Halide::Func factors; ///< adjacent rows, interleaved: (place in the group, channel, x, first row, batch...)
    Halide::Func sums;    ///< (channel, x, y % rows, y / rows, batch...)
    Halide::RDom taps;    ///< (place in the group, tap across, row step)
};

struct WinogradStages {
    Halide::Func output;
    Halide::Func padded;   ///< (channel, x, y, batch...)
    Halide::Func across;   ///< the input transformed along x: (channel, i, y, tile x, batch...)
    Halide::Func factors;  ///< and along y: (channel, tile x, tile y, i, j, batch...)
    Halide::Func sums;     ///< with the arguments of `factors`
    Halide::Func products; ///< `sums` in another order: (channel, i, j, tile x, tile y, batch...)
    Halide::Func down;     ///< transformed back along y: (channel, i, y in the tile, tile x, tile y, batch...)
    Halide::Func tile;     ///< and along x: (channel, x and y in the tile, tile x, tile y, batch...)
    Halide::RDom depth;    ///< (place in the group, depth / group)
};

using Stages = std::variant<MapStages, DirectStages, DepthwiseStages, WinogradStages>;

MapStages map_algorithm(const KernelSpec &spec, const KernelInputs &inputs);
DirectStages direct_algorithm(const KernelSpec &spec, const ProductSpec &product, const KernelInputs &inputs);
DepthwiseStages depthwise_algorithm(const KernelSpec &spec, const ProductSpec &product, const KernelInputs &inputs);
WinogradStages winograd_algorithm(const KernelSpec &spec, const ProductSpec &product, const KernelInputs &inputs);

/// The one of those that the spec asks for.
Stages kernel_algorithm(const KernelSpec &spec, const KernelInputs &inputs);
Halide::Func output_of(const Stages &stages);

} // namespace quench
