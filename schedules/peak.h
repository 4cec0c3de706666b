// The limits of this machine's core, measured. Each takes a moment, and is the best of many short runs.
#pragma once
#include "graph/type.h"
#include "schedules/target.h"

namespace quench {

/// What the target's fastest exact integer product takes its input as.
Type fastest_factor_type(const Target &target);
/// The instruction with which the hand schedules multiply such factors.
std::string multiply_instruction(const Target &target, Type factor_type, bool uses_matrix);

/// Billions of multiply-adds a second, in a register tile whose operands stay in the first cache. Bytes go to the
/// matrix unit, if there is one.
double peak_gmacs(const Target &target, Type factor_type);
/// Gigabytes a second, when reading the same `bytes` again and again.
double peak_read_rate(int64_t bytes);

} // namespace quench
