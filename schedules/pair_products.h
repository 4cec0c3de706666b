// A lowering pass for products whose weights are proven safe in pairs (ProductSpec::has_safe_pairs).
#pragma once
#include <Halide.h>

#include <algorithm>

namespace quench {

/// Sums each quad of byte products as two saturating pairs, which is how x86 without VNNI multiplies bytes. The pairs
/// of a chain are added before they are widened. Halide 21 emits 512 bits of that as two halves, which LLVM joins
/// again.
class SumInPairs : public Halide::Internal::IRMutator {
    using IRMutator::visit;
    using Call = Halide::Internal::Call;
    using VectorReduce = Halide::Internal::VectorReduce;

    Halide::Expr visit(const VectorReduce *op) override {
        const int lanes = op->type.lanes();
        std::vector<Halide::Expr> terms;
        if (const auto *widened = op->value.as<Halide::Internal::Cast>()) terms = {widened->value};
        if (const Call *chain = Call::as_intrinsic(op->value, {Call::widening_add})) terms = chain->args;
        const auto is_byte_product = [&](const Halide::Expr &term) {
            return Call::as_intrinsic(term, {Call::widening_mul}) && term.type() == Halide::Int(16, 4 * lanes);
        };
        if (op->op != VectorReduce::Add || terms.empty() || !std::ranges::all_of(terms, is_byte_product))
            return IRMutator::visit(op);
        for (Halide::Expr &term : terms) term = VectorReduce::make(VectorReduce::SaturatingAdd, term, 2 * lanes);
        const Halide::Expr pairs = terms.size() == 1 ? terms[0] : terms[0] + terms[1];
        return VectorReduce::make(VectorReduce::Add, Halide::cast(Halide::Int(32, 2 * lanes), pairs), lanes);
    }
};

} // namespace quench
