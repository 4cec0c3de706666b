#include "schedules/autoschedule.h"

#include "graph/error.h"
#include "schedules/schedule_source.h"

#include <dlfcn.h>

#include <filesystem>

namespace quench {
namespace {

/// Halide's packages, and ours, keep these libraries beside libHalide.
std::filesystem::path library_of(std::string scheduler) {
    std::ranges::transform(scheduler, scheduler.begin(), tolower);
    Dl_info halide{};
    invariant(dladdr(reinterpret_cast<void *>(&Halide::load_plugin), &halide) != 0, "cannot find libHalide");
    return std::filesystem::path(halide.dli_fname).replace_filename("libautoschedule_" + scheduler + ".so");
}

void guard_splits(Halide::Internal::Definition &definition) {
    for (Halide::Internal::Split &split : definition.schedule().splits()) {
        if (split.split_type == Halide::Internal::Split::SplitVar) split.tail = Halide::TailStrategy::GuardWithIf;
    }
    for (Halide::Internal::Specialization &special : definition.specializations()) guard_splits(special.definition);
}

} // namespace

void autoschedule(const Halide::Pipeline &pipeline, const Halide::Target &target, const KernelChoice &choice) {
    Halide::load_plugin(library_of(choice.scheduler));
    pipeline.apply_autoscheduler(target, {choice.scheduler, choice.parameters});
}

void guard_tails(const Halide::Pipeline &pipeline) {
    // A guard can make the extent of an unrolled loop variable, which this lets pass. Halide has no other switch.
    setenv("HL_PERMIT_FAILED_UNROLL", "1", 1);
    for (auto &[name, function] : functions_of(pipeline)) {
        guard_splits(function.definition());
        for (int i = 0; i < int(function.updates().size()); i++) guard_splits(function.update(i));
    }
}

void clamp_reads(const Halide::Pipeline &pipeline) {
    struct Clamper : Halide::Internal::IRMutator {
        using IRMutator::visit;
        Halide::Expr visit(const Halide::Internal::Call *op) override {
            if (op->call_type != Halide::Internal::Call::Image || !op->param.defined()) return IRMutator::visit(op);
            const Halide::Expr last = op->param.extent_constraint(0) - 1;
            return Halide::Internal::Call::make(op->param, {Halide::clamp(mutate(op->args[0]), 0, last)});
        }
    } clamper;
    for (auto &[name, function] : functions_of(pipeline)) function.mutate(&clamper);
}

} // namespace quench
