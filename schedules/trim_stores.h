// A lowering pass for products with unstored channels. Halide masks each vector that may hold some, and all its loads,
// which most CPUs do slowly or lane by lane.
#pragma once
#include "schedules/loop_body.h"

#include <bit>

namespace quench {

/// Loads or stores a masked vector whole or, if its last lane is off, without the unstored channels. The schedule's
/// vectors must lie along the channels, and the last one end with them.
class TrimStores : public Halide::Internal::IRMutator {
public:
    explicit TrimStores(int unstored_channels) : unstored_(unstored_channels) {}

private:
    using IRMutator::visit;
    using Stmt = Halide::Internal::Stmt;
    int unstored_;
    Lets vectors_;

    Stmt visit(const Halide::Internal::ProducerConsumer *op) override {
        return op->is_producer && !op->name.starts_with("output") ? op : IRMutator::visit(op);
    }

    Halide::Expr visit(const Halide::Internal::Let *op) override { return visit_let(op); }
    Stmt visit(const Halide::Internal::LetStmt *op) override { return visit_let(op); }
    auto visit_let(const auto *op) -> decltype(op->body) {
        const auto inside = [&] { return IRMutator::visit(op); };
        return op->value.type().is_scalar() ? inside() : vectors_.within(op, inside);
    }

    /// Without named vectors: Halide 21 fails to take apart a gather whose index reads one lane of those.
    Halide::Expr is_whole(const Halide::Expr &mask) const {
        return simplify(Halide::Internal::extract_lane(vectors_.resolved(mask), mask.type().lanes() - 1));
    }

    /// The kernel's own buffers have all the channels, but an operand may not.
    Halide::Expr visit(const Halide::Internal::Load *op) override {
        using namespace Halide::Internal;
        if (is_const_one(op->predicate)) return IRMutator::visit(op);
        const int lanes = op->type.lanes();
        const auto load = [&](const Halide::Expr &mask) {
            return Load::make(op->type, op->name, mutate(op->index), op->image, op->param, mask, op->alignment);
        };
        if (!op->param.defined()) return load(const_true(lanes));
        const Halide::Expr trimmed = load(Ramp::make(0, 1, lanes) < lanes - unstored_);
        return Call::make(op->type, Call::if_then_else, {is_whole(op->predicate), load(const_true(lanes)), trimmed},
                          Call::PureIntrinsic);
    }

    Stmt visit(const Halide::Internal::Store *op) override {
        using namespace Halide::Internal;
        const Halide::Type type = op->value.type();
        const auto *ramp = op->index.as<Ramp>();
        if (!ramp || is_const_one(op->predicate)) return IRMutator::visit(op);
        const std::string name = unique_name("whole");
        const auto store = [&](int first, int count) {
            const Halide::Expr base = ramp->base + first;
            return Store::make(op->name, Shuffle::make_slice(Variable::make(type, name), first, 1, count),
                               count == 1 ? base : Ramp::make(base, 1, count), op->param, const_true(count), {});
        };
        // LLVM makes scalars of other widths than powers of two.
        const int kept = type.lanes() - unstored_, piece = int(std::bit_floor(unsigned(kept)));
        const Stmt trimmed = piece == kept ? store(0, piece) : Block::make(store(0, piece), store(kept - piece, piece));
        return LetStmt::make(name, mutate(op->value),
                             IfThenElse::make(is_whole(op->predicate), store(0, type.lanes()), trimmed));
    }
};

} // namespace quench
