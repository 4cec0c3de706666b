#include "schedules/prefetch_tensors.h"

#include "schedules/fetch_line.h"
#include "schedules/loop_body.h"
#include "schedules/rules.h"

#include <utility>

namespace quench {
namespace {

using namespace Halide::Internal; // NOLINT(google-build-using-namespace): this file is all IR
using Halide::Expr;

/// A cache line, by an element in it.
struct Line {
    std::string buffer;
    Expr index; ///< of variables that are defined outside the loop's body
    int element_bytes;

    Expr address() const { return address_in(buffer, Halide::cast<int64_t>(index) * element_bytes); }
};

bool has_load(const Expr &value) {
    struct Finder : IRGraphVisitor {
        bool found = false;
        using IRGraphVisitor::visit;
        void visit(const Load * /*op*/) override { found = true; }
    } loads;
    value.accept(&loads);
    return loads.found;
}

/// Finds the lines that one step of a loop loads as scalars or dense vectors, outside any inner loop.
class LinesOfStep : public IRVisitor {
public:
    LinesOfStep(const For *loop, const std::set<std::string> &buffers) : step_(loop->name), buffers_(buffers) {
        loop->body.accept(this);
    }
    std::vector<Line> lines;

private:
    using IRVisitor::visit;
    void visit(const For * /*op*/) override {}
    void visit(const Let *op) override { visit_let(op); }
    void visit(const LetStmt *op) override { visit_let(op); }
    void visit_let(const auto *op) {
        op->value.accept(this);
        lets_.within(op, [&] { op->body.accept(this); });
    }
    void visit(const Load *op) override {
        IRVisitor::visit(op);
        const auto *ramp = op->index.as<Ramp>();
        if (!buffers_.contains(op->name) || (op->type.is_vector() && !(ramp && is_const_one(ramp->stride)))) return;
        const Expr start = lets_.resolved(ramp ? ramp->base : op->index);
        if (!expr_uses_var(start, step_) || has_load(start)) return;
        const int in_line = line_bytes / op->type.bytes();
        for (int lane = 0; lane < op->type.lanes(); lane += in_line) {
            const auto is_near = [&](const Line &line) {
                return line.buffer == op->name &&
                       std::abs(as_const_int(simplify(start + lane - line.index)).value_or(in_line)) < in_line;
            };
            if (std::ranges::none_of(lines, is_near)) lines.push_back({op->name, start + lane, op->type.bytes()});
        }
    }

    std::string step_;
    const std::set<std::string> &buffers_;
    Lets lets_;
};

/// Starts each step of a loop by fetching the lines that lie `ahead` bytes after its own.
class StreamPrefetcher : public IRMutator {
public:
    StreamPrefetcher(std::set<std::string> buffers, int ahead) : buffers_(std::move(buffers)), ahead_(ahead) {}

private:
    using IRMutator::visit;

    Stmt visit(const For *op) override {
        std::vector<Stmt> body;
        for (const Line &line : LinesOfStep(op, buffers_).lines)
            body.push_back(fetch_line(line.address() + ahead_, CacheLevel::first));
        body.push_back(mutate(op->body));
        return with_body(op, Block::make(body));
    }

    std::set<std::string> buffers_;
    int ahead_;
};

/// Has a tile's sums fetch the lines of its epilogue, from a table and at an even pace. All at once, they would hold up
/// the loads of the weights.
class EpiloguePrefetcher : public IRMutator {
public:
    explicit EpiloguePrefetcher(std::set<std::string> buffers) : buffers_(std::move(buffers)) {}

private:
    using IRMutator::visit;

    Stmt visit(const For *op) override {
        return with_body(op, count_ == 0 ? with_table(op) : Block::make(fetch_in_step(op), op->body));
    }

    Stmt with_table(const For *tiles) {
        const std::vector<Line> lines = LinesOfStep(tiles, buffers_).lines;
        if (lines.empty()) return mutate(tiles->body);
        std::vector<Stmt> body;
        body.reserve(lines.size() + 1);
        for (const Line &line : lines)
            body.push_back(Store::make(table, line.address(), count_++, {}, const_true(), {}));
        body.push_back(mutate(tiles->body));
        return Allocate::make(table, Halide::Int(64), Halide::MemoryType::Stack, {std::exchange(count_, 0)},
                              const_true(), Block::make(body));
    }

    Stmt fetch_in_step(const For *steps) const {
        const Expr pace = simplify((count_ << 16) / steps->extent);
        const Expr entry = (Variable::make(Halide::Int(32), steps->name) - steps->min) * pace >> 16;
        return fetch_line(Load::make(Halide::Int(64), table, entry, {}, {}, const_true(), {}), CacheLevel::first);
    }

    static constexpr const char *table = "epilogue_lines";
    std::set<std::string> buffers_;
    int count_ = 0; ///< of the lines in the table, within a tile
};

} // namespace

std::unique_ptr<IRMutator> tensor_prefetcher(const KernelSpec &spec, const Knobs &knobs,
                                             const std::vector<Halide::Parameter> &operands) {
    std::set<std::string> buffers;
    for (const int slot : large_operands(spec)) buffers.insert(operands[slot].name());
    if (is_set(knobs, "prefetch_epilogue")) return std::make_unique<EpiloguePrefetcher>(buffers);
    if (!is_set(knobs, "prefetch_bytes")) return nullptr;
    if (spec.product) buffers = {operands[ProductSpec::weights].name()};
    return std::make_unique<StreamPrefetcher>(buffers, knobs.at("prefetch_bytes"));
}

} // namespace quench
