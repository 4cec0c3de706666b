#include "schedules/freestanding.h"

#include "graph/error.h"
#include "graph/rewrite.h"
#include "schedules/scratch.h"
#include "schedules/trim_loads.h"

namespace quench {
namespace {

using namespace Halide::Internal; // NOLINT(google-build-using-namespace): this file is all IR
using Halide::Expr;

/// A kernel's results, other than 0.
constexpr int out_of_bounds = -1, symbol_out_of_range = -2;

Expr load(Halide::Type type, const std::string &array, int index) {
    return Load::make(type, array, index, {}, {}, const_true(), {});
}

Expr load_pointer(const std::string &array, int index, const Expr &offset = make_zero(Halide::Int(64))) {
    return Halide::reinterpret(Halide::Handle(), load(Halide::UInt(64), array, index) + Halide::cast<uint64_t>(offset));
}

/// Finds when each operand is read. One that only reductions read is not, if their ranges are empty.
class Reads {
public:
    Reads(const KernelSpec &spec, const Bindings &symbols) {
        for (int slot = 0; spec.product && slot < int(spec.operands.size()); slot++) conditions_[slot] = const_true();
        add(spec.formula, const_true());
        visit(spec.formula, [&](const Formula &stage) {
            if (!is_stage(stage->op)) return;
            Expr runs = const_true();
            for (const Dim &index : stage->dims) {
                const Dim &extent = index.atom()->a;
                if (is_reduction(stage->op) && extent.lower_bound() < 1)
                    runs = runs && dim_expr(extent, Halide::Int(32), symbols) > 0;
            }
            seen_.clear();
            add(stage->operands[0], runs);
        });
    }

    Expr of(int slot) const { return conditions_.contains(slot) ? conditions_.at(slot) : const_true(); }

private:
    /// The loads of one stage, without those of the stages that it calls.
    void add(const Formula &part, const Expr &runs) {
        if (is_stage(part->op) || !seen_.insert(part->hash).second) return;
        if (part->op == Op::load) {
            Expr &condition = conditions_[int(part->value.integer)];
            condition = condition.defined() ? condition || runs : runs;
        }
        for (const Formula &operand : part->operands) add(operand, runs);
    }

    std::map<int, Expr> conditions_;
    std::set<uint64_t> seen_;
};

/// Answers every question about a buffer's descriptor from its constraints, so that none has to exist.
class InlineDescriptors : public IRMutator {
public:
    InlineDescriptors(std::vector<Halide::Parameter> buffers, Reads reads)
        : buffers_(std::move(buffers)), reads_(std::move(reads)) {}

private:
    using IRMutator::visit;

    int slot_of(const Expr &descriptor) const {
        const auto *variable = descriptor.as<Variable>();
        for (int slot = 0; variable && slot < int(buffers_.size()); slot++) {
            if (variable->name == buffers_[slot].name() + ".buffer") return slot;
        }
        return -1;
    }

    Expr visit(const Reinterpret *op) override {
        return slot_of(op->value) < 0 ? IRMutator::visit(op) : make_one(op->type);
    }

    Expr visit(const Call *op) override {
        const int slot = op->args.empty() ? -1 : slot_of(op->args[0]);
        if (slot < 0) return IRMutator::visit(op);
        const Halide::Parameter &buffer = buffers_[slot];
        const int axis = int(as_const_int(op->args.back()).value_or(0));
        if (op->name == Call::buffer_get_host) return Halide::reinterpret(op->type, load_pointer("buffers", slot));
        if (op->name == Call::buffer_get_min) return buffer.min_constraint(axis);
        if (op->name == Call::buffer_get_extent) return buffer.extent_constraint(axis);
        if (op->name == Call::buffer_get_stride) return buffer.stride_constraint(axis);
        if (op->name == Call::buffer_get_dimensions) return buffer.dimensions();
        if (op->name == Call::buffer_get_type)
            return make_const(op->type, uint64_t(halide_type_t(buffer.type()).as_u32()));
        invariant(op->name == Call::buffer_get_device_dirty || op->name == Call::buffer_is_bounds_query,
                  "a kernel uses a buffer's descriptor: " + op->name);
        return const_false();
    }

    /// Of Halide's asserts only those on what a schedule touches can fail; the driver has checked the rest.
    Stmt visit(const AssertStmt *op) override {
        const auto *error = op->message.as<Call>();
        for (const char *settled : {"halide_error_bad_", "halide_error_buffer_", "halide_error_host_",
                                    "halide_error_device_", "halide_error_constraint_"}) {
            if (error && starts_with(error->name, settled)) return Evaluate::make(0);
        }
        const bool is_range = error && starts_with(error->name, "halide_error_param_");
        Expr holds = mutate(op->condition);
        // Halide's bounds over an empty range are arbitrary.
        const auto *subject = error && !error->args.empty() ? error->args[0].as<StringImm>() : nullptr;
        for (int slot = 0; subject && slot < int(buffers_.size()); slot++) {
            if (subject->value == "Input buffer " + buffers_[slot].name()) holds = holds || !reads_.of(slot);
        }
        return AssertStmt::make(holds, is_range ? symbol_out_of_range : out_of_bounds);
    }

    std::vector<Halide::Parameter> buffers_;
    Reads reads_;
};

/// Runs once parallel loops are functions, each with a context of its own.
class UseContext : public IRMutator {
    using IRMutator::visit;

    Expr visit(const Call *op) override {
        if (op->name == shared_scratch_call) return load_pointer("__user_context", 0, op->args[0]);
        if (op->name == worker_scratch_call) return load_pointer("__user_context", 1, op->args[0]);
        if (op->name != "halide_do_par_for") return IRMutator::visit(op);
        std::vector<Expr> arguments = op->args;
        arguments.insert(arguments.begin(), Variable::make(Halide::Handle(), "__user_context"));
        return Call::make(op->type, "quench_kernel_parallel_for", arguments, Call::Extern);
    }
};

} // namespace

bool FreestandingKernel::is_in_bounds() const {
    struct Finder : IRVisitor {
        bool found = false;
        using IRVisitor::visit;
        void visit(const AssertStmt *op) override { found = found || is_const(op->message, out_of_bounds); }
    } asserts;
    simplify(module.get_function_by_name(module.name()).body).accept(&asserts);
    return !asserts.found;
}

FreestandingKernel lower_freestanding(const KernelSpec &spec, const KernelArguments &arguments,
                                      Halide::Pipeline pipeline, const Halide::Target &target,
                                      const std::string &symbol) {
    std::vector<Halide::Argument> declared;
    std::vector<Halide::Parameter> buffers = arguments.operands;
    declared.reserve(arguments.scalars.size() + arguments.operands.size());
    for (const Halide::Parameter &scalar : arguments.scalars) {
        declared.emplace_back(scalar.name(), Halide::Argument::InputScalar, scalar.type(), 0,
                              Halide::ArgumentEstimates());
    }
    for (const Halide::Parameter &operand : arguments.operands)
        declared.emplace_back(operand.name(), Halide::Argument::InputBuffer, operand.type(), 1,
                              Halide::ArgumentEstimates());
    buffers.push_back(pipeline.outputs()[0].output_buffer().parameter());

    InlineDescriptors inline_descriptors(buffers, Reads(spec, arguments.symbols));
    ScratchPlanner scratch(spec.symbols, arguments.symbols);
    TrimLoads trim_loads;
    pipeline.add_custom_lowering_pass(&trim_loads, nullptr);
    pipeline.add_custom_lowering_pass(&inline_descriptors, nullptr);
    pipeline.add_custom_lowering_pass(&scratch, nullptr);
    const Halide::Target bare = target.with_feature(Halide::Target::NoRuntime)
                                    .with_feature(Halide::Target::NoBoundsQuery)
                                    .with_feature(Halide::Target::UserContext);
    Halide::Module module = pipeline.compile_to_module(declared, symbol, bare, Halide::LinkageType::External);
    pipeline.clear_custom_lowering_passes();

    for (LoweredFunc &function : module.functions()) {
        function.body = UseContext().mutate(function.body);
        if (function.name != symbol) continue;
        for (int i = 0; i < int(arguments.scalars.size()); i++) {
            const Halide::Type type = arguments.scalars[i].type();
            const Expr value =
                type.bits() == 32 ? load(type, "scalars", i) : Halide::cast(type, load(Halide::Int(32), "scalars", i));
            function.body = LetStmt::make(arguments.scalars[i].name(), value, function.body);
        }
        function.args.clear();
        for (const char *name : {"__user_context", "buffers", "scalars"}) {
            function.args.emplace_back(name, Halide::Argument::InputScalar, Halide::Handle(), 0,
                                       Halide::ArgumentEstimates());
        }
    }
    return {module, scratch.shared_bytes, scratch.worker_bytes};
}

} // namespace quench
