#include "schedules/choice.h"

#include "graph/error.h"

#include <algorithm>
#include <filesystem>

namespace quench {

bool KernelChoice::is_automatic() const { return std::ranges::count(autoschedulers, scheduler) > 0; }

std::vector<std::string> KernelChoice::files() const {
    std::vector<std::string> paths;
    for (const char *name : {"file", "weights_path"}) {
        if (parameters.contains(name)) paths.push_back(parameters.at(name));
    }
    return paths;
}

KernelChoice choice_named(const std::string &name) {
    // A wider beam takes a hundred times as long.
    if (name == "auto" || name == "Adams2019") return {"Adams2019", {{"beam_size", "1"}, {"random_dropout_seed", "0"}}};
    if (name.ends_with(".so")) return {"plugin", {{"file", std::filesystem::absolute(name)}}};
    KernelChoice choice{name};
    if (name == "hand" || name == "plain" || choice.is_automatic()) return choice;
    refuse("unknown schedule '{}': expected hand, plain, auto, {}, or an existing file", name,
           fmt::join(autoschedulers, ", "));
}

std::string text_of(const KernelChoice &choice) {
    std::string text = choice.scheduler;
    for (const auto &[name, value] : choice.parameters) text += fmt::format(" {}={}", name, value);
    for (const auto &[name, value] : choice.knobs) text += fmt::format(" {}={}", name, value);
    return text;
}

bool ScheduleOptions::is_chosen(const std::string &signature) const {
    const auto is_in_signature = [&](const std::string &text) { return signature.find(text) != std::string::npos; };
    return only.empty() || std::ranges::any_of(only, is_in_signature);
}

KernelChoice ScheduleOptions::choice_for(const std::string &signature) const {
    if (const auto found = by_kernel.find(signature); found != by_kernel.end()) return found->second;
    return is_chosen(signature) ? all : KernelChoice();
}

} // namespace quench
