// A lowering pass that fetches tensors from the far caches before they are needed.
#pragma once
#include "generators/kernel_spec.h"
#include "schedules/choice.h"

#include <Halide.h>

namespace quench {

/// With the knob "prefetch_epilogue", a tile fetches the large operands of its epilogue during its sums. With
/// "prefetch_bytes", a map fetches its large operands that far ahead, and a product its weights. Otherwise null.
std::unique_ptr<Halide::Internal::IRMutator> tensor_prefetcher(const KernelSpec &spec, const Knobs &knobs,
                                                               const std::vector<Halide::Parameter> &operands);

} // namespace quench
