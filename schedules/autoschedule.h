// Halide's autoschedulers.
#pragma once
#include "schedules/choice.h"

#include <Halide.h>

namespace quench {

/// The pipeline needs estimates, and no schedule yet, not even bounds. Refuses if the autoscheduler fails.
void autoschedule(const Halide::Pipeline &pipeline, const Halide::Target &target, const KernelChoice &choice);

/// Guards the tail of every split. Autoschedulers trust their estimates and round extents up, which reaches outside
/// buffers that are smaller than a tile.
void guard_tails(const Halide::Pipeline &pipeline);

/// Clamps every address in an input. Halide's bounds for guarded splits within splits can be too wide.
void clamp_reads(const Halide::Pipeline &pipeline);

} // namespace quench
