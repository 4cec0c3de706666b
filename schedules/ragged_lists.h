// A lowering pass for products whose lists of steps differ in length (StepLists::are_ragged).
#pragma once
#include "schedules/loop_body.h"

namespace quench {

/// Makes the test of whether a step exists the bounds of its loop. The test is an unsigned comparison, which Halide
/// leaves alone: its own trimming would keep the test in the loop, where it costs registers. Run it after the
/// prefetchers, which need the fixed bounds.
class BoundRaggedLists : public Halide::Internal::IRMutator {
    using IRMutator::visit;
    using Stmt = Halide::Internal::Stmt;

    struct Contents : Halide::Internal::IRVisitor {
        explicit Contents(const Stmt &body) { body.accept(this); }

        Halide::Expr first_test, resolved_test;
        bool has_store = false, has_loop = false;

    private:
        using IRVisitor::visit;
        void visit(const Halide::Internal::LetStmt *op) override {
            lets_.within(op, [&] { op->body.accept(this); });
        }
        void visit(const Halide::Internal::IfThenElse *op) override {
            if (!first_test.defined()) resolved_test = lets_.resolved(first_test = op->condition);
            IRVisitor::visit(op);
        }
        void visit(const Halide::Internal::Store * /*op*/) override { has_store = true; }
        void visit(const Halide::Internal::For * /*op*/) override { has_loop = true; }

        Lets lets_;
    };

    Stmt visit(const Halide::Internal::For *op) override {
        using namespace Halide::Internal;
        const Contents contents(op->body);
        const Halide::Expr step = Variable::make(Halide::Int(32), op->name), any = Variable::make(step.type(), "*");
        std::vector<Halide::Expr> sides;
        const Halide::Expr pattern = Cast::make(Halide::UInt(32), any) < Cast::make(Halide::UInt(32), any);
        if (contents.has_loop || !contents.first_test.defined() ||
            !expr_match(pattern, substitute_in_all_lets(contents.resolved_test), sides))
            return IRMutator::visit(op);
        const Halide::Expr first = simplify(step - sides[0]), count = sides[1];
        if (expr_uses_var(first, op->name) || expr_uses_var(count, op->name)) return IRMutator::visit(op);
        // A tile's own guards may have cut the step into parts, each with the test.
        const auto body_if = [&](bool exists) {
            return simplify(substitute(contents.first_test, make_bool(exists), op->body));
        };
        if (Contents(body_if(false)).has_store) return IRMutator::visit(op);
        const Halide::Expr begin = max(op->min, first), end = min(op->min + op->extent, first + count);
        return For::make(op->name, begin, end - begin, op->for_type, op->partition_policy, op->device_api,
                         body_if(true));
    }
};

} // namespace quench
