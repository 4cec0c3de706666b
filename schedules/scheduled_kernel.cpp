#include "schedules/scheduled_kernel.h"

#include "graph/error.h"
#include "schedules/plugin.h"

#include <dlfcn.h>

namespace quench {
namespace {

bool apply_plugin(const std::string &file, Stages &stages, const ScheduleContext &context) try {
    void *library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (!library) refuse("cannot load the schedule: {}", dlerror());
    const auto *version = static_cast<const char *>(dlsym(library, "quench_schedule_version"));
    const auto schedule = reinterpret_cast<decltype(&quench_schedule)>(dlsym(library, "quench_schedule"));
    if (!version || !schedule)
        refuse("'{}' is not a schedule: define quench_schedule and build it with quench_add_schedule", file);
    if (std::string_view(version) != QUENCH_VERSION)
        refuse("'{}' was built for Quench {}; build it again for {}", file, version, QUENCH_VERSION);
    return schedule(stages, context);
} catch (const Halide::Error &error) {
    refuse("the schedule in '{}' failed: {}", file, error.what());
}

} // namespace

KernelStages::KernelStages(const KernelSpec &spec, const KernelInputs &inputs)
    : spec_(spec), stages_(kernel_algorithm(spec, inputs)) {
    for (size_t i = 0; i < spec.symbols.size(); i++) symbols_[spec.symbols[i].text()] = inputs.symbols[i];
}

Halide::Expr KernelStages::value_of(const Dim &dim) const {
    return Halide::Internal::simplify(dim_expr(dim, Halide::Int(32), symbols_));
}

void KernelStages::bound_output() const {
    for (size_t i = 0; i < spec_.axes.size(); i++)
        output().bound(output().args()[i], 0, value_of(spec_.axes[i].extent));
}

void KernelStages::schedule(const KernelChoice &choice, const Target &target) {
    bound_output();
    if (choice.scheduler == "plain") return plain_schedule(stages_);
    if (!choice.reads_knobs()) refuse("unknown schedule '{}'", choice.scheduler);
    const ScheduleContext context{spec_, target, choice.knobs, symbols_};
    if (choice.scheduler == "plugin" && apply_plugin(choice.parameters.at("file"), stages_, context)) return;
    std::visit([&](auto &each) { hand_schedule(each, context); }, stages_);
    is_hand_scheduled_ = true;
}

Halide::Parameter describe_symbol(const Halide::Expr &input, const Dim &symbol) {
    Halide::Parameter parameter = input.as<Halide::Internal::Variable>()->param;
    parameter.set_estimate(int(symbol.typical()));
    parameter.set_min_value(int(symbol.lower_bound()));
    if (symbol.upper_bound() < max_elements) parameter.set_max_value(int(symbol.upper_bound()));
    return parameter;
}

} // namespace quench
