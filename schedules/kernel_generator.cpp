#include "schedules/kernel_generator.h"

#include "graph/error.h"
#include "graph/rewrite.h"
#include "schedules/autoschedule.h"

namespace quench {
namespace {

/// Casts between floats are cheaper in a strict kernel, but sums of products and polynomials would lose their FMAs.
Halide::Target halide_target_for(const KernelSpec &spec, const Target &target) {
    const auto is_polynomial = [](const Formula &part) { return is_transcendental(part->op); };
    const bool is_strict =
        !spec.product && contains(spec.formula, converts_floats) && !contains(spec.formula, is_polynomial);
    const Halide::Target given(target.halide);
    return is_strict && given.has_feature(Halide::Target::F16C) ? given.with_feature(Halide::Target::StrictFloat)
                                                                : given;
}

} // namespace

std::unique_ptr<KernelGenerator> KernelGenerator::of(const KernelSpec &spec, const KernelChoice &choice,
                                                     const quench::Target &target) {
    auto generator = create(Halide::GeneratorContext(halide_target_for(spec, target)), "kernel", "kernel");
    generator->spec_ = &spec;
    generator->choice_ = &choice;
    generator->target_ = &target;
    return generator;
}

void KernelGenerator::configure() {
    for (const Dim &symbol : spec_->symbols) symbols_.push_back(add_input<Expr>(symbol.text(), Int(32)));
    for (const quench::Type type : spec_->parameters)
        parameters_.push_back(add_input<Expr>(fmt::format("p{}", parameters_.size()), halide_type(type)));
    for (const Operand &operand : spec_->operands)
        operands_.push_back(
            add_input<Buffer<>>(fmt::format("operand{}", operands_.size()), stored_type(operand.type), 1));
    output_ = add_output<Buffer<>>("result", stored_type(spec_->formula.type()), int(spec_->axes.size()));
}

void KernelGenerator::generate() {
    // Halide's emulation of float16 turns some NaNs into infinities.
    KernelInputs inputs{.casts_exactly =
                            get_target().features_all_of({Halide::Target::StrictFloat, Halide::Target::F16C}),
                        .rounds_at_once = target_->rounds_at_once()};
    for (size_t i = 0; i < symbols_.size(); i++)
        arguments_.scalars.push_back(describe_symbol(inputs.symbols.emplace_back(*symbols_[i]), spec_->symbols[i]));
    for (const Input<Expr> *input : parameters_) {
        const Expr value = inputs.parameters.emplace_back(*input);
        arguments_.scalars.push_back(value.as<Halide::Internal::Variable>()->param);
        arguments_.scalars.back().set_estimate(Halide::Internal::make_one(value.type()));
    }
    for (const Input<Buffer<>> *operand : operands_) inputs.operands.push_back(*operand);

    const KernelStages &kernel = kernel_.emplace(*spec_, inputs);
    *output_ = kernel.output();
    arguments_.symbols = kernel.symbols();

    for (size_t i = 0; i < operands_.size(); i++) {
        const Dim &size = spec_->operands[i].size;
        Halide::ImageParam operand = *operands_[i];
        operand.dim(0).set_bounds(0, kernel.value_of(size)).set_estimate(0, int(size.typical()));
        arguments_.operands.push_back(operand.parameter());
    }
    Func output = kernel.output();
    for (int i = 0; i < output.dimensions(); i++) {
        const Axis &axis = spec_->axes[i];
        output.output_buffer()
            .dim(i)
            .set_bounds(0, kernel.value_of(axis.extent))
            .set_stride(kernel.value_of(axis.stride));
        output.set_estimate(output.args()[i], 0, int(std::max<int64_t>(axis.extent.typical(), 1)));
    }
}

void KernelGenerator::schedule() {
    KernelStages &kernel = kernel_.value();
    if (!choice_->is_automatic()) return kernel.schedule(*choice_, *target_);
    autoschedule(get_pipeline(), get_target(), *choice_);
    kernel.bound_output();
}

} // namespace quench
