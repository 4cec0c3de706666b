// The names that users know kernels by. Schedule files are keyed by them, so a change here needs a migration.
#pragma once
#include "generators/kernel_spec.h"

namespace quench {

/// "conv 3x3/2x2 32->64 1x56x56 uint8": taps and stride, channels, the output's pixels and its type.
std::string product_signature(const Node &node);

/// "map 128x768 float32 of 3 sum 768": the loops, the type, the number of operands and the reductions.
std::string map_signature(const KernelSpec &spec, int64_t operands);

} // namespace quench
