#include "apps/workbench/turns.h"

#include "compiler/variant.h"

#include <algorithm>
#include <chrono>

namespace quench {
namespace {

using Clock = std::chrono::steady_clock;
constexpr int max_turns = 2000;

double seconds_since(Clock::time_point start) { return std::chrono::duration<double>(Clock::now() - start).count(); }

void take_turn(const Session &session, Samples &samples) {
    refuse_if(session_call(session.get(), nullptr)); // brings back what the others pushed out of the caches
    const Clock::time_point start = Clock::now();
    refuse_if(session_call(session.get(), nullptr));
    samples.whole.push_back(seconds_since(start) * 1e3);

    std::vector<double> seconds(session.library().variant().program.calls.size());
    refuse_if(session_call(session.get(), seconds.data()));
    samples.steps.resize(seconds.size());
    for (size_t step = 0; step < seconds.size(); step++) samples.steps[step].push_back(seconds[step] * 1e3);
}

} // namespace

std::vector<Samples> time_in_turns(const std::vector<const Session *> &sessions, double seconds, int min_turns) {
    std::vector<Samples> samples(sessions.size());
    const Clock::time_point start = Clock::now();
    for (int turn = 0; turn < min_turns || (turn < max_turns && seconds_since(start) < seconds); turn++) {
        for (size_t i = 0; i < sessions.size(); i++) take_turn(*sessions[i], samples[i]);
    }
    return samples;
}

double median(std::vector<double> values) { return median_of(values.data(), values.size()); }

double median_ratio(const std::vector<double> &a, const std::vector<double> &b) {
    std::vector<double> ratios;
    std::ranges::transform(a, b, std::back_inserter(ratios), [](double x, double y) { return y > 0 ? x / y : 1; });
    return median(ratios);
}

std::map<std::string, std::vector<double>> by_signature(const Session &session, const Samples &samples) {
    const Program &program = session.library().variant().program;
    std::map<std::string, std::vector<double>> times;
    for (size_t step = 0; step < program.calls.size(); step++) {
        const Kernel *kernel = program.kernel_of(program.calls[step]);
        if (!kernel) continue;
        std::vector<double> &sum = times.try_emplace(kernel->signature, samples.whole.size()).first->second;
        std::ranges::transform(sum, samples.steps[step], sum.begin(), std::plus());
    }
    return times;
}

} // namespace quench
