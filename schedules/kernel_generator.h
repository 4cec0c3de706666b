// The Halide generator of one kernel, as the compiler builds it.
#pragma once
#include "schedules/freestanding.h"
#include "schedules/scheduled_kernel.h"

namespace quench {

/// Its inputs are the spec's symbols, parameters and operands. Its output has the spec's axes.
class KernelGenerator : public Halide::Generator<KernelGenerator> {
public:
    /// The three must outlive the generator.
    static std::unique_ptr<KernelGenerator> of(const KernelSpec &spec, const KernelChoice &choice,
                                               const quench::Target &target);

    void configure();
    void generate();
    void schedule();

    /// Once the pipeline is built.
    const KernelArguments &arguments() const { return arguments_; }
    bool is_hand_scheduled() const { return kernel_ && kernel_->is_hand_scheduled(); }

private:
    const KernelSpec *spec_ = nullptr;
    const KernelChoice *choice_ = nullptr;
    const quench::Target *target_ = nullptr;
    std::vector<Input<Expr> *> symbols_, parameters_;
    std::vector<Input<Buffer<>> *> operands_;
    Output<Buffer<>> *output_ = nullptr;
    std::optional<KernelStages> kernel_;
    KernelArguments arguments_;
};

} // namespace quench
