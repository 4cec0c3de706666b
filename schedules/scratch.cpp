#include "schedules/scratch.h"

#include "graph/error.h"

namespace quench {

using namespace Halide::Internal; // NOLINT(google-build-using-namespace): this file is all IR
using Halide::Expr;

namespace {

constexpr int64_t slot_alignment = 64, largest_on_stack = 8192, stack_budget = 20480;

} // namespace

ScratchPlanner::ScratchPlanner(const std::vector<Dim> &symbols, Bindings bindings) : bindings_(std::move(bindings)) {
    for (const Dim &symbol : symbols) symbols_[symbol.text()] = symbol;
}

Expr ScratchPlanner::resolved(const Expr &value) const {
    return simplify(lower_intrinsics(substitute_in_all_lets(lets_.resolved(value))));
}

Dim ScratchPlanner::as_dim(const Expr &value) const {
    if (const auto number = as_const_int(value)) return *number;
    if (const auto *op = value.as<Variable>(); op && symbols_.contains(op->name)) return symbols_.at(op->name);
    if (const auto *op = value.as<Add>()) return as_dim(op->a) + as_dim(op->b);
    if (const auto *op = value.as<Sub>()) return as_dim(op->a) - as_dim(op->b);
    if (const auto *op = value.as<Mul>()) return as_dim(op->a) * as_dim(op->b);
    if (const auto *op = value.as<Div>()) return floor_div(as_dim(op->a), as_dim(op->b));
    if (const auto *op = value.as<Mod>()) return mod(as_dim(op->a), as_dim(op->b));
    if (const auto *op = value.as<Min>()) return min(as_dim(op->a), as_dim(op->b));
    if (const auto *op = value.as<Max>()) return max(as_dim(op->a), as_dim(op->b));
    if (const auto *op = value.as<Cast>()) return as_dim(op->value);
    if (const auto *op = value.as<Select>()) {
        // a + (b - a) * [condition], for the comparisons that bounds inference leaves.
        const auto *less = op->condition.as<LT>();
        const auto *at_most = op->condition.as<LE>();
        if (!less && !at_most) return max(as_dim(op->true_value), as_dim(op->false_value));
        const Dim margin = less ? as_dim(less->b - less->a) : as_dim(at_most->b - at_most->a) + 1;
        return as_dim(op->false_value) + as_dim(op->true_value - op->false_value) * min(max(margin, 0), 1);
    }
    std::ostringstream text;
    text << value;
    internal_error("no bound on a kernel's scratch: " + text.str());
}

Stmt ScratchPlanner::visit(const LetStmt *op) {
    return LetStmt::make(op->name, op->value, lets_.within(op, [&] { return mutate(op->body); }));
}

Stmt ScratchPlanner::visit(const For *op) {
    bool allocates = false;
    struct Finder : IRVisitor {
        bool &found;
        explicit Finder(bool &found) : found(found) {}
        using IRVisitor::visit;
        void visit(const Allocate *inner) override {
            found = found || inner->constant_allocation_size() == 0;
            IRVisitor::visit(inner);
        }
    } finder(allocates);
    op->body.accept(&finder);
    const Interval range = allocates ? Interval(bounds_of_expr_in_scope(resolved(op->min), loops_).min,
                                                bounds_of_expr_in_scope(resolved(op->min + op->extent - 1), loops_).max)
                                     : Interval::everything();
    const ScopedBinding<Interval> loop(loops_, op->name, range);
    // The driver runs one parallel loop at a time, so a loop within one is serial.
    const ForType type = in_parallel_ && op->for_type == ForType::Parallel ? ForType::Serial : op->for_type;
    const ScopedValue<bool> parallel(in_parallel_, in_parallel_ || type == ForType::Parallel);
    return For::make(op->name, op->min, op->extent, type, op->partition_policy, op->device_api, mutate(op->body));
}

Stmt ScratchPlanner::visit(const Allocate *op) {
    if (op->memory_type == Halide::MemoryType::AMXTile) return IRMutator::visit(op);
    const int64_t fixed_bytes = int64_t(op->constant_allocation_size()) * op->type.bytes();
    if (fixed_bytes > 0 && (op->memory_type == Halide::MemoryType::Register ||
                            (fixed_bytes <= largest_on_stack && stack_bytes_ + fixed_bytes <= stack_budget))) {
        const ScopedValue<int64_t> stack(stack_bytes_, stack_bytes_ + fixed_bytes);
        if (op->memory_type == Halide::MemoryType::Register) return IRMutator::visit(op);
        // Halide reuses stack slots by type. One that is indexed by a variable would keep later registers in memory.
        const int bytes = int(fixed_bytes) + op->padding * op->type.bytes();
        return Allocate::make(op->name, Halide::UInt(8), Halide::MemoryType::Stack, {bytes}, op->condition,
                              mutate(op->body));
    }
    Dim elements = 1;
    for (const Expr &extent : op->extents) {
        const Interval bounds =
            bounds_of_expr_in_scope(simplify(bound_correlated_differences(resolved(extent))), loops_);
        elements = elements * max(as_dim(substitute_in_all_lets(simplify(bounds.max))), 0);
    }
    Dim &total = in_parallel_ ? worker_bytes : shared_bytes;
    const Expr slot = Call::make(Halide::Handle(), in_parallel_ ? worker_scratch_call : shared_scratch_call,
                                 {dim_expr(total, Halide::Int(64), bindings_)}, Call::Extern);
    total = total + round_up((elements + op->padding) * op->type.bytes(), slot_alignment);
    moved_.insert(op->name);
    const Stmt body = mutate(op->body);
    moved_.erase(op->name);
    return LetStmt::make(op->name, slot, body);
}

Stmt ScratchPlanner::visit(const Free *op) { return moved_.contains(op->name) ? Evaluate::make(0) : Stmt(op); }

} // namespace quench
