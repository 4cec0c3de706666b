// A lowering pass that fetches the next block of weights while the present one is in use.
//
// A block is fetched from memory by the first tile that uses it, faster than memory delivers, and then stays in cache
// for the other tiles. Halide's own prefetch directive would only move that burst; this spreads it over all tiles.
#pragma once
#include "generators/kernel_spec.h"
#include "schedules/choice.h"

#include <Halide.h>

namespace quench {

/// For the hand schedule of a product whose knob "prefetch" is set; otherwise null.
std::unique_ptr<Halide::Internal::IRMutator> weight_prefetcher(const KernelSpec &spec, const Knobs &knobs,
                                                               const std::vector<Halide::Parameter> &operands);

} // namespace quench
