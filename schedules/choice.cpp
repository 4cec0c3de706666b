#include "schedules/choice.h"

#include "graph/error.h"

namespace quench {

std::string text_of(const KernelChoice &choice) {
    std::string text = choice.scheduler;
    for (const auto &[name, value] : choice.parameters) text += fmt::format(" {}={}", name, value);
    for (const auto &[name, value] : choice.knobs) text += fmt::format(" {}={}", name, value);
    return text;
}

KernelChoice ScheduleOptions::choice_for(const std::string &signature) const {
    if (const auto found = by_kernel.find(signature); found != by_kernel.end()) return found->second;
    const auto is_in_signature = [&](const std::string &text) { return signature.find(text) != std::string::npos; };
    return only.empty() || std::ranges::any_of(only, is_in_signature) ? all : KernelChoice();
}

} // namespace quench
