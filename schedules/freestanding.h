// Lowers a pipeline to a quench_kernel (runtime/kernel.h), which needs nothing from Halide's runtime.
//
// Buffers become bare pointers with the shapes of the spec, allocations become fixed slots of scratch, parallel loops
// call the driver, and Halide's asserts stay as a nonzero result. This works on any schedule.
#pragma once
#include "generators/algorithms.h"

namespace quench {

/// The arguments of one kernel, as Halide parameters.
class KernelArguments {
public:
    explicit KernelArguments(const KernelSpec &spec);

    KernelInputs inputs;
    Bindings symbols;
    std::vector<Halide::ImageParam> operands;
    std::vector<Halide::Parameter> scalars; ///< the symbols, then the parameters

    /// Tells Halide the shape and strides of the output.
    void describe_output(Halide::Func output) const;

private:
    const KernelSpec &spec_;
};

struct FreestandingKernel {
    Halide::Module module;
    Dim shared_scratch, worker_scratch; ///< bytes, over the spec's symbols
};

FreestandingKernel lower_freestanding(const KernelSpec &spec, const KernelArguments &arguments,
                                      Halide::Pipeline pipeline, const Halide::Target &target,
                                      const std::string &symbol);

} // namespace quench
