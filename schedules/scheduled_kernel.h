// A kernel's algorithm with its schedule: the part that every generator shares.
#pragma once
#include "generators/algorithms.h"
#include "schedules/choice.h"
#include "schedules/target.h"

namespace quench {

class KernelStages {
public:
    /// Defines the algorithm. The spec must outlive this.
    KernelStages(const KernelSpec &spec, const KernelInputs &inputs);

    Halide::Func output() const { return output_of(stages_); }
    const Bindings &symbols() const { return symbols_; }
    /// As an int32.
    Halide::Expr value_of(const Dim &dim) const;

    /// Fixes the output's extents to the spec's. Autoschedulers must have had their turn.
    void bound_output() const;
    /// Bounds the output, and applies any choice but an autoscheduler, which works on whole pipelines.
    void schedule(const KernelChoice &choice, const Target &target);
    bool is_hand_scheduled() const { return is_hand_scheduled_; }

private:
    const KernelSpec &spec_;
    Bindings symbols_;
    Stages stages_;
    bool is_hand_scheduled_ = false;
};

/// The Parameter of a generator's scalar input, given the range and the typical value of `symbol`.
Halide::Parameter describe_symbol(const Halide::Expr &input, const Dim &symbol);

} // namespace quench
