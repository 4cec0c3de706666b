// A lowering pass that gives each of Halide's allocations a fixed slot in the caller's workspace.
#pragma once
#include "generators/arithmetic.h"
#include "schedules/loop_body.h"

namespace quench {

/// Stand-ins for "this many bytes into the scratch", until it is known which context a loop's body sees.
constexpr const char *shared_scratch_call = "quench_shared_scratch", *worker_scratch_call = "quench_worker_scratch";

/// Frees do not come in stack order, so no two allocations share a slot. Small fixed ones stay on the stack.
class ScratchPlanner : public Halide::Internal::IRMutator {
public:
    ScratchPlanner(const std::vector<Dim> &symbols, Bindings bindings);

    Dim shared_bytes = 0, worker_bytes = 0;

private:
    using IRMutator::visit;
    Halide::Internal::Stmt visit(const Halide::Internal::LetStmt *op) override;
    Halide::Internal::Stmt visit(const Halide::Internal::For *op) override;
    Halide::Internal::Stmt visit(const Halide::Internal::Allocate *op) override;
    Halide::Internal::Stmt visit(const Halide::Internal::Free *op) override;

    /// In terms of symbols and loop variables alone.
    Halide::Expr resolved(const Halide::Expr &value) const;
    Dim as_dim(const Halide::Expr &value) const;

    std::map<std::string, Dim> symbols_;
    Bindings bindings_;
    Lets lets_;
    Halide::Internal::Scope<Halide::Internal::Interval> loops_;
    std::set<std::string> moved_;
    bool in_parallel_ = false;
    int64_t stack_bytes_ = 0;
};

} // namespace quench
