#include "compiler/schedule_fit.h"

#include "graph/error.h"

#include <algorithm>

namespace quench {

std::map<std::string, std::string> misfits(const Program &program, const ScheduleOptions &options) {
    std::map<std::string, std::string> reasons;
    for (const auto &[signature, wanted] : options.by_kernel) {
        if (std::ranges::count(program.kernels, signature, &Kernel::signature) == 0)
            reasons[signature] = "the model has no such kernel";
    }
    for (const Kernel &kernel : program.kernels) {
        const auto entry = options.by_kernel.find(kernel.signature);
        if (entry == options.by_kernel.end()) continue;
        for (const auto &[name, value] : entry->second.knobs) {
            const auto range = kernel.knob_ranges.find(name);
            if (range == kernel.knob_ranges.end()) {
                reasons[kernel.signature] = fmt::format("the kernel has no knob '{}'", name);
            } else if (kernel.choice.knobs.at(name) != value) {
                reasons[kernel.signature] =
                    fmt::format("'{}' is {}, expected {} to {}", name, value, range->second.low, range->second.high);
            }
        }
    }
    return reasons;
}

std::vector<std::string> idle_options(const Program &program, const ScheduleOptions &options) {
    std::vector<std::string> messages;
    for (const std::string &text : options.only) {
        const auto matches = [&](const Kernel &kernel) { return kernel.signature.find(text) != std::string::npos; };
        if (std::ranges::none_of(program.kernels, matches))
            messages.push_back(fmt::format("--only '{}' is part of no kernel's name", text));
    }
    for (const auto &knob : options.all.knobs) {
        const auto has_it = [&](const Kernel &kernel) { return kernel.choice.knobs.contains(knob.first); };
        if (std::ranges::none_of(program.kernels, has_it))
            messages.push_back(fmt::format("no kernel has the knob '{}'", knob.first));
    }
    return messages;
}

} // namespace quench
