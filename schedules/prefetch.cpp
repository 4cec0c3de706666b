#include "schedules/prefetch.h"

namespace quench {
namespace {

using namespace Halide::Internal; // NOLINT(google-build-using-namespace): this file is all IR
using Halide::Expr;

/// The first load of `buffer` in a statement without loops, with the lets around it resolved.
class FirstLoad : public IRVisitor {
public:
    explicit FirstLoad(std::string buffer) : buffer_(std::move(buffer)) {}
    Expr index;
    Halide::Type type;
    bool has_loops = false;

private:
    using IRVisitor::visit;
    void visit(const For * /*op*/) override { has_loops = true; }
    void visit(const Let *op) override { visit_let(op); }
    void visit(const LetStmt *op) override { visit_let(op); }
    void visit_let(const auto *op) {
        op->value.accept(this);
        const bool had = index.defined();
        op->body.accept(this);
        if (!had && index.defined()) index = substitute(op->name, op->value, index);
    }
    void visit(const Load *op) override {
        if (op->name != buffer_ || index.defined()) return IRVisitor::visit(op);
        if (const auto *ramp = op->index.as<Ramp>()) index = ramp->base, type = op->type.element_of();
    }
    std::string buffer_;
};

class WeightPrefetcher : public IRMutator {
public:
    WeightPrefetcher(std::string weights, int block, int advance)
        : weights_(std::move(weights)), block_(block), advance_(advance) {}

private:
    using IRMutator::visit;

    Stmt visit(const LetStmt *op) override {
        lets_.push_back(op);
        const Stmt body = mutate(op->body);
        lets_.pop_back();
        return LetStmt::make(op->name, op->value, body);
    }

    Stmt visit(const For *op) override {
        FirstLoad load(weights_);
        op->body.accept(&load);
        loops_.push_back(op);
        const Stmt body = load.has_loops || !load.index.defined() ? mutate(op->body) : with_prefetch(op->body, load);
        loops_.pop_back();
        return For::make(op->name, op->min, op->extent, op->for_type, op->partition_policy, op->device_api, body);
    }

    Stmt with_prefetch(const Stmt &body, const FirstLoad &load) const {
        Expr start = load.index;
        for (size_t i = lets_.size(); i-- > 0;) {
            if (expr_uses_var(start, lets_[i]->name)) start = substitute(lets_[i]->name, lets_[i]->value, start);
        }
        // From the inside out: the loops that step through a block, and then those that pass over it again.
        Expr step = 0, steps = 1;
        auto loop = loops_.rbegin();
        const auto count = [&] {
            step += (Variable::make(Halide::Int(32), (*loop)->name) - (*loop)->min) * steps;
            steps *= (*loop)->extent;
        };
        for (; loop != loops_.rend() && expr_uses_var(start, (*loop)->name); ++loop) {
            count();
            start = substitute((*loop)->name, (*loop)->min, start);
        }
        const auto first_pass = loop;
        for (; loop != loops_.rend() && !expr_uses_var(start, (*loop)->name) && (*loop)->for_type == ForType::Serial;
             ++loop)
            count();
        if (loop == first_pass) return body;
        const Expr pace = Halide::min((block_ + steps - 1) / steps, 64 / load.type.bytes());
        const Expr ahead = simplify(start + advance_ + step * pace);

        const Expr fetch = Call::make(load.type, Call::prefetch,
                                      {Variable::make(Halide::Handle(), weights_), ahead, 1, 0}, Call::Intrinsic);
        return Block::make(Evaluate::make(fetch), body);
    }

    std::string weights_;
    int block_, advance_;
    std::vector<const LetStmt *> lets_;
    std::vector<const For *> loops_;
};

} // namespace

std::unique_ptr<IRMutator> weight_prefetcher(const KernelSpec &spec, const Knobs &knobs, const std::string &weights) {
    if (!spec.product || !knobs.contains("prefetch") || knobs.at("prefetch") == 0) return nullptr;
    const ProductSpec &product = *spec.product;
    const int64_t channels = int64_t(knobs.at("vectors")) * product.lanes, depth = product.depth.typical();
    if (product.algorithm == ProductSpec::Algorithm::winograd) {
        return std::make_unique<WeightPrefetcher>(weights, channels * depth, spec.axes[0].extent.typical() * depth);
    }
    const int64_t block = channels * depth * product.taps();
    return std::make_unique<WeightPrefetcher>(weights, block, block);
}

} // namespace quench
