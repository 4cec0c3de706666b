// Takes out of a kernel all that is particular to one layer, so that equal layers compile once.
#pragma once
#include "generators/kernel_spec.h"
#include "schedules/target.h"

namespace quench {

/// Renames the indices in order, and makes arguments of the model's free dimensions, scales and zero points.
/// Returns the scalars that the layer must pass.
std::vector<Dim> generalize(KernelSpec &spec, const Target &target);

} // namespace quench
