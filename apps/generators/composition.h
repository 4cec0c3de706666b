// All the kernels of a program, as one Halide pipeline.
//
// Kernels read flat buffers and compute over axes of their own. So each buffer of the program becomes a Func of the
// address, into which the results of the kernels that write it are scattered.
#pragma once
#include "compiler/program.h"
#include "schedules/scheduled_kernel.h"

#include <deque>

namespace quench {

class Composition {
public:
    /// `inputs` are one-dimensional, and `symbols` binds the graph's free dimensions. The program must outlive this.
    Composition(const Program &program, Target target, std::vector<Halide::Func> inputs, Bindings symbols);

    /// The program's first output, one-dimensional.
    Halide::Func output() const { return output_; }
    /// Gives each kernel the schedule that the program chose for it.
    void schedule();

private:
    struct Step {
        const Call &call;
        const Kernel &kernel;
        KernelStages stages;
    };
    struct Scatter {
        Halide::Func buffer;
        std::vector<Halide::RDom> domains; ///< of each update
    };

    void add(const Call &call, const Kernel &kernel);
    Halide::Expr offset_of(const Location &location, Type type) const;
    Halide::Func operand_at(const Location &location, Type type);
    /// With all that has been written so far.
    Halide::Func buffer_at(const Location &location, Type type);

    const Program &program_;
    Target target_;
    std::vector<Halide::Func> inputs_;
    Bindings symbols_;
    std::deque<Step> steps_;
    std::vector<Scatter> scatters_;
    Halide::Func output_;
};

} // namespace quench
