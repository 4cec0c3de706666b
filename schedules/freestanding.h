// Lowers a pipeline to a quench_kernel (runtime/kernel.h), which needs nothing from Halide's runtime.
//
// Buffers become bare pointers with the shapes of the spec, allocations become fixed slots of scratch, parallel loops
// call the driver, and Halide's asserts stay as a nonzero result. This works on any schedule.
#pragma once
#include "generators/algorithms.h"

namespace quench {

/// The arguments of one kernel, as Halide parameters.
struct KernelArguments {
    std::vector<Halide::Parameter> scalars; ///< the symbols, then the parameters
    std::vector<Halide::Parameter> operands;
    Bindings symbols;
};

struct FreestandingKernel {
    Halide::Module module;
    Dim shared_scratch, worker_scratch; ///< bytes, over the spec's symbols

    /// Whether all of Halide's asserts provably hold.
    bool is_in_bounds() const;
};

FreestandingKernel lower_freestanding(const KernelSpec &spec, const KernelArguments &arguments,
                                      Halide::Pipeline pipeline, const Halide::Target &target,
                                      const std::string &symbol);

} // namespace quench
