// A lowering pass for products whose lists of steps differ in length (StepLists::are_ragged).
#pragma once
#include <Halide.h>

namespace quench {

/// Makes the test of whether a step exists the bounds of its loop. The test is an unsigned comparison, which Halide
/// leaves alone: its own trimming would keep the test in the loop, where it costs registers. Run it after the
/// prefetchers, which need the fixed bounds.
class BoundRaggedLists : public Halide::Internal::IRMutator {
    using IRMutator::visit;
    using Stmt = Halide::Internal::Stmt;

    /// Moves a test from `body` to `condition`, if it guards all but prefetches.
    static Stmt unguarded(const Stmt &body, Halide::Expr &condition) {
        using namespace Halide::Internal;
        if (const auto *let = body.as<LetStmt>()) {
            const Stmt inner = unguarded(let->body, condition);
            condition = substitute(let->name, let->value, condition);
            return LetStmt::make(let->name, let->value, inner);
        }
        if (const auto *block = body.as<Block>(); block && block->first.as<Evaluate>())
            return Block::make(block->first, unguarded(block->rest, condition));
        const auto *test = body.as<IfThenElse>();
        if (!test || test->else_case.defined()) return body;
        condition = test->condition;
        return test->then_case;
    }

    Stmt visit(const Halide::Internal::For *op) override {
        using namespace Halide::Internal;
        Halide::Expr condition = const_true();
        const Stmt body = unguarded(op->body, condition);
        const Halide::Expr step = Variable::make(Halide::Int(32), op->name), any = Variable::make(step.type(), "*");
        std::vector<Halide::Expr> sides;
        const Halide::Expr pattern = Cast::make(Halide::UInt(32), any) < Cast::make(Halide::UInt(32), any);
        if (!expr_match(pattern, substitute_in_all_lets(condition), sides)) return IRMutator::visit(op);
        const Halide::Expr first = simplify(step - sides[0]), count = sides[1];
        if (expr_uses_var(first, op->name) || expr_uses_var(count, op->name)) return IRMutator::visit(op);
        const Halide::Expr begin = max(op->min, first), end = min(op->min + op->extent, first + count);
        return For::make(op->name, begin, end - begin, op->for_type, op->partition_policy, op->device_api, body);
    }
};

} // namespace quench
