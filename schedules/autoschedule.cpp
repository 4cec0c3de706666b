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

void autoschedule(Halide::Pipeline pipeline, const Halide::Target &target, const KernelChoice &choice) try {
    Halide::load_plugin(library_of(choice.scheduler));
    pipeline.apply_autoscheduler(target, {choice.scheduler, choice.parameters});
} catch (const Halide::Error &error) {
    refuse("{} failed: {}", choice.scheduler, error.what());
}

void guard_tails(const Halide::Pipeline &pipeline) {
    for (auto &[name, function] : functions_of(pipeline)) {
        guard_splits(function.definition());
        for (int i = 0; i < int(function.updates().size()); i++) guard_splits(function.update(i));
    }
}

} // namespace quench
