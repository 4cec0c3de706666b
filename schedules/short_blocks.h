// A lowering pass for products whose last block of channels is shorter than the others.
#pragma once
#include <Halide.h>

namespace quench {

/// The loop over such blocks, whose split must be guarded.
inline const std::string uneven_blocks = "uneven_block";

/// Gives the last block code of its own, which settles all the guards. Halide's loop partitioning would do that only
/// for a serial loop.
class PeelShortBlocks : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Internal::Stmt visit(const Halide::Internal::For *op) override {
        using namespace Halide::Internal;
        if (!ends_with(op->name, "." + uneven_blocks)) return IRMutator::visit(op);
        const Halide::Expr block = Variable::make(Halide::Int(32), op->name), last = simplify(op->min + op->extent - 1);
        const Stmt body = IfThenElse::make(block < last, op->body, substitute(op->name, last, op->body));
        return simplify(
            For::make(op->name, op->min, op->extent, op->for_type, op->partition_policy, op->device_api, body));
    }
};

} // namespace quench
