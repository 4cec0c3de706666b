// Halide turns a gather whose lanes lie at fixed distances into one wide load and a shuffle. That load starts at
// Halide's lower bound on the address, which for an address like i - 3 * (i / 3) lies before the buffer.
#pragma once
#include "generators/arithmetic.h"

namespace quench {

/// A lowering pass that makes such a load start at the first lane that is used.
class TrimLoads : public Halide::Internal::IRMutator {
public:
    /// Halide also widens a strided load toward another, even one under a condition. With `has_conditions`, such loads
    /// are trimmed at both ends.
    explicit TrimLoads(bool has_conditions) : has_conditions_(has_conditions) {}

private:
    using IRMutator::visit;
    bool has_conditions_;

    Halide::Expr visit(const Halide::Internal::Shuffle *original) override {
        using namespace Halide::Internal;
        Halide::Expr mutated = IRMutator::visit(original);
        const auto *shuffle = mutated.as<Shuffle>();
        const Load *load = shuffle && shuffle->vectors.size() == 1 ? shuffle->vectors[0].as<Load>() : nullptr;
        const Ramp *ramp = load ? load->index.as<Ramp>() : nullptr;
        if (!ramp || !ramp->base.type().is_scalar() || !is_const_one(load->predicate)) return mutated;
        // Every n-th lane of n whole vectors is a strided load, which Halide widens toward its neighbours.
        const bool is_strided = shuffle->is_slice() && shuffle->slice_stride() * shuffle->type.lanes() == ramp->lanes;
        const int unused = std::ranges::min(shuffle->indices);
        const int lanes = (is_strided ? std::ranges::max(shuffle->indices) + 1 : ramp->lanes) - unused;
        if (is_strided ? !has_conditions_ : unused == 0) return mutated;

        std::vector<int> indices = shuffle->indices;
        for (int &index : indices) index -= unused;
        const Halide::Expr base = simplify(ramp->base + ramp->stride * unused);
        const Halide::Expr address = lanes == 1 ? base : Ramp::make(base, ramp->stride, lanes);
        return Shuffle::make({Load::make(load->type.with_lanes(lanes), load->name, address, load->image, load->param,
                                         const_true(lanes), {})},
                             indices);
    }
};

} // namespace quench
