#include "schedules/schedule_source.h"

#include "graph/error.h"

#include <span>

namespace quench {
namespace {

namespace ir = Halide::Internal;

/// "x.v0" is the variable v0, split from x.
std::string last_name(const std::string &name) { return name.substr(name.rfind('.') + 1); }

/// The directives that apply to one Func or stage.
class Chain {
public:
    explicit Chain(std::string subject) : subject_(std::move(subject)) {}

    template <typename... Parts> void add(const Parts &...parts) {
        calls_ << "\n    .";
        (calls_ << ... << parts);
    }
    std::string text() const { return calls_.view().empty() ? "" : subject_ + calls_.str() + ";\n"; }

private:
    std::string subject_;
    std::ostringstream calls_;
};

/// Halide lets a level be read only once it can change no more.
Halide::LoopLevel locked_copy(const Halide::LoopLevel &level) {
    Halide::LoopLevel copy;
    copy.set(level);
    return copy.lock();
}

void add_level(Chain &chain, const char *verb, const Halide::LoopLevel &locked) {
    if (locked.is_root())
        chain.add(verb, "_root()");
    else if (!locked.is_inlined())
        chain.add(verb, "_at(", locked.func_name(), ", ", locked.var_name(), ")");
}

std::string storage_source(const ir::Function &function) {
    const ir::FuncSchedule &schedule = function.schedule();
    Chain chain(function.name());
    const Halide::LoopLevel compute = locked_copy(schedule.compute_level()),
                            store = locked_copy(schedule.store_level());
    add_level(chain, "compute", compute);
    if (store != compute) add_level(chain, "store", store);
    if (schedule.memory_type() != Halide::MemoryType::Auto)
        chain.add("store_in(MemoryType::", schedule.memory_type(), ")");
    for (const ir::Bound &bound : schedule.bounds()) {
        if (bound.modulus.defined()) chain.add("align_bounds(", bound.var, ", ", bound.modulus, ")");
        if (bound.min.defined())
            chain.add("bound(", bound.var, ", ", bound.min, ", ", bound.extent, ")");
        else if (bound.extent.defined())
            chain.add("bound_extent(", bound.var, ", ", bound.extent, ")");
    }
    std::vector<std::string> order;
    for (const ir::StorageDim &dim : schedule.storage_dims()) {
        order.push_back(dim.var);
        if (dim.alignment.defined()) chain.add("align_storage(", dim.var, ", ", dim.alignment, ")");
        if (dim.fold_factor.defined()) chain.add("fold_storage(", dim.var, ", ", dim.fold_factor, ")");
    }
    if (order != function.args()) chain.add(fmt::format("reorder_storage({})", fmt::join(order, ", ")));
    return chain.text();
}

std::string loops_source(const std::string &subject, const ir::Definition &definition) {
    std::string text;
    for (const ir::Specialization &special : definition.specializations()) {
        std::ostringstream name;
        name << subject << ".specialize(" << special.condition << ")";
        text += loops_source(name.str(), special.definition);
    }
    const ir::StageSchedule &schedule = definition.schedule();
    if (!schedule.touched()) return text;
    Chain chain(subject);
    for (const ir::Split &split : schedule.splits()) {
        const std::string old = last_name(split.old_var), outer = last_name(split.outer),
                          inner = last_name(split.inner);
        if (split.split_type == ir::Split::SplitVar)
            chain.add("split(", old, ", ", outer, ", ", inner, ", ", split.factor, ", TailStrategy::", split.tail, ")");
        else if (split.split_type == ir::Split::FuseVars)
            chain.add("fuse(", inner, ", ", outer, ", ", old, ")");
        else
            chain.add("rename(", old, ", ", outer, ")");
    }
    const std::span loops(schedule.dims().begin(), schedule.dims().end() - 1); // the last is Halide's own
    std::vector<std::string> order;
    for (const ir::Dim &loop : loops) order.push_back(last_name(loop.var));
    if (order.size() > 1) chain.add(fmt::format("reorder({})", fmt::join(order, ", ")));
    if (schedule.atomic()) chain.add("atomic()");
    for (const ir::Dim &loop : loops) {
        const std::string name = last_name(loop.var);
        if (loop.for_type == ir::ForType::Vectorized) chain.add("vectorize(", name, ")");
        if (loop.for_type == ir::ForType::Unrolled) chain.add("unroll(", name, ")");
        if (loop.for_type == ir::ForType::Parallel) chain.add("parallel(", name, ")");
        if (loop.partition_policy != Halide::Partition::Auto)
            chain.add("partition(", name, ", Partition::", loop.partition_policy, ")");
    }
    return text + chain.text();
}

} // namespace

std::map<std::string, ir::Function> functions_of(const Halide::Pipeline &pipeline) {
    std::vector<ir::Function> outputs;
    for (const Halide::Func &output : pipeline.outputs()) outputs.push_back(output.function());
    auto functions = ir::build_environment(outputs);
    for (const auto &[name, function] : std::map(functions)) {
        for (const auto &[user, wrapper] : function.wrappers())
            functions.emplace(ir::Function(wrapper).name(), ir::Function(wrapper));
    }
    return functions;
}

std::string schedule_source(const Halide::Pipeline &pipeline) {
    std::string text;
    for (const auto &[name, function] : functions_of(pipeline)) {
        text += storage_source(function) + loops_source(name, function.definition());
        for (size_t i = 0; i < function.updates().size(); i++)
            text += loops_source(fmt::format("{}.update({})", name, i), function.updates()[i]);
    }
    return text;
}

} // namespace quench
