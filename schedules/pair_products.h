// A lowering pass for products whose weights are proven safe in pairs (ProductSpec::has_safe_pairs).
#pragma once
#include <Halide.h>

namespace quench {

/// Sums each quad of byte products as two saturating pairs, which is how x86 without VNNI multiplies bytes.
class SumInPairs : public Halide::Internal::IRMutator {
    using IRMutator::visit;

    Halide::Expr visit(const Halide::Internal::VectorReduce *op) override {
        using Halide::Internal::Call;
        using Halide::Internal::VectorReduce;
        const auto *widened = op->value.as<Halide::Internal::Cast>();
        const Call *products = widened ? Call::as_intrinsic(widened->value, {Call::widening_mul}) : nullptr;
        const int lanes = op->type.lanes();
        if (!products || op->op != VectorReduce::Add || products->type != Halide::Int(16, 4 * lanes))
            return IRMutator::visit(op);
        const Halide::Expr pairs = VectorReduce::make(VectorReduce::SaturatingAdd, products, 2 * lanes);
        return VectorReduce::make(VectorReduce::Add, Halide::cast(Halide::Int(32, 2 * lanes), pairs), lanes);
    }
};

} // namespace quench
