#include "apps/workbench/candidates.h"

#include <algorithm>

namespace quench {
namespace {

/// Autoschedulers take long and seldom win, so one gets a turn after this many other candidates.
constexpr int turns_between_autoschedulers = 8;
constexpr int attempts = 100;

} // namespace

Candidates::Candidates(const Kernel &plain, uint32_t seed)
    : autoschedulers_(autoschedulers.rbegin(), autoschedulers.rend()), random_(seed) {
    for (const auto &[name, range] : plain.knob_ranges) {
        const int rule = plain.choice.knobs.at(name);
        for (const int value : {rule - 1, rule + 1}) {
            if (value >= range.low && value <= range.high) algorithms_.push_back({.knobs = {{name, value}}});
        }
    }
}

/// One or two knobs are changed. Those that no choice sets go on following the rules.
KernelChoice Candidates::neighbour(const KernelChoice &best, const Kernel &built) {
    KernelChoice choice{.knobs = best.knobs};
    std::vector<std::pair<std::string, KnobRange>> movable, chosen;
    std::ranges::copy_if(built.knob_ranges, std::back_inserter(movable),
                         [](const auto &knob) { return knob.second.low < knob.second.high; });
    std::ranges::sample(movable, std::back_inserter(chosen), random_() % 3 == 0 ? 2 : 1, random_);
    for (const auto &[name, range] : chosen) {
        const int now = built.choice.knobs.at(name), step = std::max(1, now / 4);
        const std::array values = {now / 2, now - step, now + step, std::max(2 * now, 1)};
        const int value = std::clamp(values.at(random_() % values.size()), range.low, range.high);
        if (value != now) choice.knobs[name] = value;
    }
    return choice;
}

std::optional<KernelChoice> Candidates::next(const KernelChoice &best, const Kernel &built) {
    const auto is_new = [&](const KernelChoice &choice) {
        return choice != best && offered_.insert(text_of(choice)).second;
    };
    for (const KernelChoice &choice : algorithms_) {
        if (is_new(choice)) return choice;
    }
    const bool is_due = !autoschedulers_.empty() && (offered() + 1) % turns_between_autoschedulers == 0;
    for (int attempt = 0; attempt < attempts && !is_due; attempt++) {
        if (KernelChoice choice = neighbour(best, built); is_new(choice)) return choice;
    }
    if (autoschedulers_.empty()) return std::nullopt;
    KernelChoice choice = choice_named(autoschedulers_.back());
    autoschedulers_.pop_back();
    return is_new(choice) ? choice : next(best, built);
}

} // namespace quench
