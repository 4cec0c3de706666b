// A lowering pass for products whose last block of channels, or of pixels in a row, is shorter than the others.
#pragma once
#include "schedules/loop_body.h"

namespace quench {

/// How the name of a loop over such blocks ends. Its split must be guarded.
inline const std::string uneven_blocks = "_in_uneven_blocks";

/// Gives the last block code of its own, which settles all the guards. Halide's loop partitioning would do that only
/// for a serial loop.
class PeelShortBlocks : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Internal::Stmt visit(const Halide::Internal::For *op) override {
        using namespace Halide::Internal;
        if (!ends_with(op->name, uneven_blocks)) return IRMutator::visit(op);
        const Halide::Expr block = Variable::make(Halide::Int(32), op->name), last = simplify(op->min + op->extent - 1);
        const Stmt inner = mutate(op->body);
        const Stmt body = IfThenElse::make(block < last, inner, substitute(op->name, last, inner));
        return simplify(with_body(op, body));
    }
};

} // namespace quench
