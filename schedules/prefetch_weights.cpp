#include "schedules/prefetch_weights.h"

#include "schedules/fetch_line.h"
#include "schedules/loop_body.h"
#include "schedules/rule_terms.h"
#include "schedules/rules.h"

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
    void visit(const Call *op) override {
        const auto *buffer = op->name == "tile_load" ? op->args[2].as<Variable>() : nullptr;
        if (!buffer || buffer->name != buffer_ || index.defined()) return IRVisitor::visit(op);
        index = Halide::cast<int32_t>(op->args[3]), type = op->type.element_of();
    }
    std::string buffer_;
};

class WeightPrefetcher : public IRMutator {
public:
    /// Fetches `block` weights, which lie `advance` after those in use, at most `lines` cache lines in each step.
    WeightPrefetcher(std::string weights, int block, int advance, int lines = 1)
        : weights_(std::move(weights)), block_(block), advance_(advance), lines_(lines) {}

private:
    using IRMutator::visit;

    Stmt visit(const LetStmt *op) override {
        return LetStmt::make(op->name, op->value, lets_.within(op, [&] { return mutate(op->body); }));
    }

    Stmt visit(const For *op) override {
        FirstLoad load(weights_);
        op->body.accept(&load);
        loops_.push_back(op);
        const Stmt body = load.has_loops || !load.index.defined() ? mutate(op->body) : with_prefetch(op->body, load);
        loops_.pop_back();
        return with_body(op, body);
    }

    Stmt with_prefetch(const Stmt &body, const FirstLoad &load) const {
        Expr start = lets_.resolved(load.index);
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
        const int bytes = load.type.bytes();
        const Expr pace = Halide::min((block_ + steps - 1) / steps, lines_ * line_bytes / bytes);
        const Expr ahead = Halide::cast<int64_t>(simplify(start + advance_ + step * pace)) * bytes;
        Stmt result = body;
        for (int line = lines_; line-- > 0;)
            result =
                Block::make(fetch_line(address_in(weights_, ahead + line * line_bytes), CacheLevel::second), result);
        return result;
    }

    std::string weights_;
    int block_, advance_, lines_;
    Lets lets_;
    std::vector<const For *> loops_;
};

} // namespace

std::unique_ptr<IRMutator> weight_prefetcher(const KernelSpec &spec, const Knobs &knobs,
                                             const std::vector<Halide::Parameter> &operands) {
    if (!spec.product || !is_set(knobs, "prefetch")) return nullptr;
    const std::string weights = operands[ProductSpec::weights].name();
    const ProductSpec &product = *spec.product;
    const int64_t channels = int64_t(knobs.at("vectors")) * product.lanes, depth = product.depth.typical();
    if (product.algorithm == ProductSpec::Algorithm::winograd) {
        return std::make_unique<WeightPrefetcher>(weights, channels * depth, spec.axes[0].extent.typical() * depth);
    }
    const int64_t block = channels * product.steps().typical() * product.group * product.taps();
    if (!is_set(knobs, "matrix")) return std::make_unique<WeightPrefetcher>(weights, block, block);

    // Each pair of vectors has a loop of its own, whose steps read many lines.
    const int64_t vectors = std::min(knobs.at("vectors"), 2);
    const int64_t across = ceil_of(extent_of(spec, 1), knobs.at("width")), band = knobs.at("band");
    const int64_t passes = spec.axes.size() > 2
                               ? across * std::min(band, ceil_of(extent_of(spec, 2), knobs.at("height")))
                               : std::min(band, across);
    const int64_t lines = ceil_of(vectors * matrix_steps(depth), passes);
    return std::make_unique<WeightPrefetcher>(weights, block / knobs.at("vectors") * vectors, block, lines);
}

} // namespace quench
