#include "apps/generators/composition.h"

#include "graph/error.h"

#include <bit>

namespace quench {
namespace {

using Halide::Expr;
using Halide::Func;
using Space = Location::Space;

/// A call passes each parameter as 32 bits.
Expr parameter_expr(Type type, int32_t bits) {
    return type == Type::f32 ? Expr(std::bit_cast<float>(bits)) : Halide::cast(halide_type(type), bits);
}

Func constant_func(const Array &array) {
    Halide::Buffer<> buffer(stored_type(array.type), int(array.size() + overread_bytes / size_of(array.type)));
    std::memset(buffer.data(), 0, buffer.size_in_bytes());
    std::ranges::copy(array.bytes, static_cast<std::byte *>(buffer.data()));
    Func constant("constant");
    const Halide::Var address("address");
    constant(address) = buffer(address);
    return constant;
}

} // namespace

Composition::Composition(const Program &program, Target target, std::vector<Func> inputs, Bindings symbols)
    : program_(program), target_(std::move(target)), inputs_(std::move(inputs)), symbols_(std::move(symbols)) {
    for (const Call &call : program.calls) {
        const auto *run = std::get_if<Call::RunKernel>(&call.action);
        if (!run) refuse("the operator needs a step that is not a Halide pipeline; use `quench compile`");
        add(call, program.kernels[run->kernel]);
    }
    if (steps_.empty()) refuse("the operator's output has no elements");

    const Step &last = steps_.back();
    const std::vector<Axis> &axes = last.kernel.spec->axes;
    const auto writes_output = [](const Step &step) { return step.call.buffers.back().space == Space::output; };
    const bool is_flat = writes_output(last) && std::ranges::count_if(steps_, writes_output) == 1 && axes.size() == 1;
    output_ = is_flat ? last.stages.output() : buffer_at({Space::output, 0}, last.kernel.spec->formula.type());
}

void Composition::add(const Call &call, const Kernel &kernel) {
    const KernelSpec &spec = *kernel.spec;
    KernelInputs inputs{.rounds_at_once = target_.rounds_at_once()};
    for (size_t i = 0; i < spec.operands.size(); i++)
        inputs.operands.push_back(operand_at(call.buffers[i], spec.operands[i].type));
    auto scalar = call.scalars.begin();
    for (size_t i = 0; i < spec.symbols.size(); i++)
        inputs.symbols.push_back(dim_expr(*scalar++, Halide::Int(32), symbols_));
    for (const Type type : spec.parameters)
        inputs.parameters.push_back(parameter_expr(type, int32_t(scalar++->constant().value())));
    steps_.push_back({call, kernel, KernelStages(spec, inputs)});
}

Expr Composition::offset_of(const Location &location, Type type) const {
    return dim_expr(floor_div(location.byte_offset, size_of(type)), Halide::Int(32), symbols_);
}

Func Composition::operand_at(const Location &location, Type type) {
    Func whole = buffer_at(location, type);
    if (location.byte_offset == 0) return whole;
    Func part("part");
    const Halide::Var address("address");
    part(address) = whole(address + offset_of(location, type));
    return part;
}

Func Composition::buffer_at(const Location &location, Type type) {
    if (location.space == Space::input) return inputs_[location.index];
    if (location.space == Space::constant) return constant_func(*program_.constants[location.index]);

    Scatter &scatter = scatters_.emplace_back(Scatter{Func("buffer"), {}});
    scatter.buffer(Halide::Var("address")) = Halide::Internal::make_zero(stored_type(type));
    for (const Step &step : steps_) {
        const Location &written = step.call.buffers.back();
        if (written.space != location.space || written.index != location.index) continue;
        const std::vector<Axis> &axes = step.kernel.spec->axes;
        Halide::Region region;
        for (size_t i = 0; i < axes.size(); i++)
            region.emplace_back(0, step.stages.value_of(step.kernel.spec->stored_extent(i)));
        const Halide::RDom &domain = scatter.domains.emplace_back(region);
        std::vector<Expr> at;
        Expr address = offset_of(written, type);
        for (int i = 0; i < domain.dimensions(); i++)
            address += at.emplace_back(domain[i]) * step.stages.value_of(axes[i].stride);
        scatter.buffer(address) = step.stages.output()(at);
    }
    return scatter.buffer;
}

void Composition::schedule() {
    for (Step &step : steps_) {
        step.stages.output().compute_root();
        step.stages.schedule(step.kernel.choice, target_);
    }
    for (auto &[buffer, domains] : scatters_) {
        const int width = target_.vector_bytes / buffer.type().bytes();
        buffer.compute_root().vectorize(buffer.args()[0], width, Halide::TailStrategy::GuardWithIf);
        // No two elements of a result have the same address, though Halide cannot prove that.
        for (int i = 0; i < int(domains.size()); i++)
            buffer.update(i).allow_race_conditions().vectorize(domains[i][0], width, Halide::TailStrategy::GuardWithIf);
    }
}

} // namespace quench
