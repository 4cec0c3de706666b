// Halide turns a gather whose lanes lie at fixed distances into one wide load and a shuffle. That load starts at
// Halide's lower bound on the address, which for an address like i - 3 * (i / 3) lies before the buffer.
#pragma once
#include "generators/arithmetic.h"

#include <sstream>

namespace quench {

/// A lowering pass that makes such a load start at the first lane that is used. Halide also widens a strided load
/// toward another, even one under a condition or in another copy of its loop. That load is trimmed at both ends, unless
/// the same step is sure to use what lies beyond.
class TrimLoads : public Halide::Internal::IRMutator {
    using IRMutator::visit;
    using Load = Halide::Internal::Load;
    using Ramp = Halide::Internal::Ramp;
    using Shuffle = Halide::Internal::Shuffle;

    static const Load *wide_load_of(const Shuffle *shuffle) {
        const Load *load = shuffle && shuffle->vectors.size() == 1 ? shuffle->vectors[0].as<Load>() : nullptr;
        const Ramp *ramp = load ? load->index.as<Ramp>() : nullptr;
        return ramp && ramp->base.type().is_scalar() && is_const_one(load->predicate) ? load : nullptr;
    }

    /// How far the shuffled loads that every step of a loop makes are sure to stay within their buffers.
    class Reach : public Halide::Internal::IRVisitor {
    public:
        bool covers(const Load *load) const {
            const auto [origin, first] = place_of(load);
            const auto span = spans_.find(origin);
            return span != spans_.end() && span->second.first <= first &&
                   first + load->type.lanes() - 1 <= span->second.second;
        }

    private:
        using IRVisitor::visit;

        /// The buffer and the address without its constant term, and then that term.
        static std::pair<std::string, int64_t> place_of(const Load *load) {
            const Halide::Expr &base = load->index.as<Ramp>()->base;
            const auto *sum = base.as<Halide::Internal::Add>();
            const std::optional<int64_t> term = as_const_int(sum ? sum->b : base);
            std::ostringstream origin;
            origin << load->name << " " << (!term ? base : sum ? sum->a : 0);
            return {origin.str(), term.value_or(0)};
        }

        void visit(const Halide::Internal::For * /*op*/) override {}
        void visit(const Halide::Internal::IfThenElse * /*op*/) override {}
        void visit(const Halide::Internal::Call *op) override {
            if (!op->is_intrinsic(Halide::Internal::Call::if_then_else)) IRVisitor::visit(op);
        }
        void visit(const Shuffle *op) override {
            const Load *load = wide_load_of(op);
            if (!load || !is_const_one(load->index.as<Ramp>()->stride)) return IRVisitor::visit(op);
            const auto [origin, first] = place_of(load);
            const auto [low, high] = std::ranges::minmax(op->indices);
            auto &span = spans_.try_emplace(origin, first + low, first + high).first->second;
            span = {std::min(span.first, first + low), std::max(span.second, first + high)};
        }

        std::map<std::string, std::pair<int64_t, int64_t>> spans_;
    };

    Halide::Internal::Stmt visit(const Halide::Internal::For *op) override {
        Reach reach;
        op->body.accept(&reach);
        const Halide::Internal::ScopedValue<const Reach *> within(reach_, &reach);
        return IRMutator::visit(op);
    }

    Halide::Expr visit(const Shuffle *original) override {
        using namespace Halide::Internal;
        Halide::Expr mutated = IRMutator::visit(original);
        const auto *shuffle = mutated.as<Shuffle>();
        const Load *load = wide_load_of(shuffle);
        if (!load) return mutated;
        const Ramp *ramp = load->index.as<Ramp>();
        // Every n-th lane of n whole vectors is a strided load, which Halide widens toward its neighbours.
        const bool is_strided = shuffle->is_slice() && shuffle->slice_stride() * shuffle->type.lanes() == ramp->lanes;
        const int unused = std::ranges::min(shuffle->indices);
        const int lanes = (is_strided ? std::ranges::max(shuffle->indices) + 1 : ramp->lanes) - unused;
        const auto is_covered = [&] { return reach_ && is_const_one(ramp->stride) && reach_->covers(load); };
        if (is_strided ? is_covered() : unused == 0) return mutated;

        std::vector<int> indices = shuffle->indices;
        for (int &index : indices) index -= unused;
        const Halide::Expr base = simplify(ramp->base + ramp->stride * unused);
        const Halide::Expr address = lanes == 1 ? base : Ramp::make(base, ramp->stride, lanes);
        return Shuffle::make({Load::make(load->type.with_lanes(lanes), load->name, address, load->image, load->param,
                                         const_true(lanes), {})},
                             indices);
    }

    const Reach *reach_ = nullptr; ///< of the innermost loop
};

} // namespace quench
