// The proof that lets x86 without VNNI multiply bytes, and ways to make more weights pass it.
//
// A step multiplies four adjacent inputs. pmaddubsw adds each two products of uint8 x int8 in 16 bits, with saturation.
// That is exact if the positive weights of the two, and the negative ones, sum to at most 128 in size.
//
// Steps may start at any input, so a pair that fails costs only one place: its two weights go to different pairs. And
// where the weights of two steps pass the proof together, they form a chain, which is widened to 32 bits once.
// Each block of channels has its own list of steps, which is only as long as its weights need.
#pragma once
#include "generators/kernel_spec.h"
#include "graph/array.h"
#include "schedules/rules.h"

namespace quench {

/// `packed` is int8 [vectors, taps..., steps, lanes, 4], here and below.
bool are_pairs_safe(const Array &packed);

struct SafeSteps {
    StepLists lists;
    Array weights; ///< flat, in the order of the lists
    std::vector<int32_t> records;
};

/// Nothing if the mean list would cost `most_cost` or more, in steps that have no chain. No list spans two runs of
/// `group_channels`, unless that is 0. Decides the knob `chains`, and follows `vectors`.
std::optional<SafeSteps> list_safe_steps(const Array &packed, int64_t group_channels, double most_cost,
                                         KnobSetter &knob);

} // namespace quench
