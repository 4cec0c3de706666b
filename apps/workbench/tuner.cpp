// Each round builds the whole model with a candidate for several kernels at once, and times it in turns with the best
// build so far. So a candidate meets the caches as it would in use. It must win two rounds running to be kept, and in
// the end all that was kept must beat the hand rules once more.
#include "apps/workbench/tuner.h"

#include "apps/workbench/candidates.h"
#include "apps/workbench/kernel_check.h"
#include "apps/workbench/schedule_file.h"
#include "apps/workbench/turns.h"
#include "compiler/schedule_fit.h"
#include "compiler/system/temporary_folder.h"
#include "compiler/variant.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace quench {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kernels_per_round = 10;
constexpr double winning_ratio = 0.97, keeping_ratio = 0.99, hopeless_ratio = 3;
constexpr double round_seconds = 0.4, final_seconds = 1.5, autoscheduler_seconds = 10;
constexpr int round_turns = 7, final_turns = 15;

/// A build's times as fractions of another's.
struct Comparison {
    double base_ms, ratio; ///< of all kernels: on a busy machine most steps go undisturbed, but few whole runs do
    std::map<std::string, double> base_ms_of, ratio_of; ///< by signature
};

Comparison compare(const Session &session, const Session &base, double seconds, int turns) {
    const std::vector<Samples> samples = time_in_turns({&session, &base}, seconds, turns);
    Comparison result{};
    double ms = 0;
    const auto times = by_signature(session, samples[0]);
    for (const auto &[signature, base_times] : by_signature(base, samples[1])) {
        result.base_ms_of[signature] = median(base_times);
        result.ratio_of[signature] = times.contains(signature) ? median_ratio(times.at(signature), base_times) : 1;
        result.base_ms += result.base_ms_of[signature];
        ms += result.base_ms_of[signature] * result.ratio_of[signature];
    }
    result.ratio = result.base_ms > 0 ? ms / result.base_ms : 1;
    return result;
}

KernelChoices merged(KernelChoices changes, const KernelChoices &base) {
    changes.insert(base.begin(), base.end());
    return changes;
}

class Tuner {
public:
    Tuner(const CompileOptions &compile, TuneOptions options)
        : compile_(compile), options_(std::move(options)), target_(compile.targets.front()),
          file_(exists(options_.file) ? read_schedule_file(options_.file) : ScheduleFile()), hand_(open({})) {
        best_ = file_[target_.name];
        for (const auto &[signature, reason] : misfits(select(best_), {.by_kernel = best_})) {
            warn(fmt::format("the entry '{}' is not used: {}", signature, reason));
            best_.erase(signature);
        }
        write_schedule_file(options_.file, file_);
        progress_ = std::exchange(compile_.progress, {});
    }

    TuneResult run() {
        // The stored knobs may change a layout, which candidates must then keep.
        KernelChoices reference;
        for (const auto &[signature, choice] : best_)
            reference[signature] = {.scheduler = "plain", .knobs = choice.knobs};
        const Program plain = select(reference, "plain");
        std::random_device seed;
        for (const Kernel &kernel : plain.kernels) {
            if (compile_.schedule.is_chosen(kernel.signature))
                candidates_.try_emplace(kernel.signature, kernel, seed());
        }
        KernelCheck check(compile_, plain);
        incumbent_.emplace(open(best_));
        ms_of_ = compare(*incumbent_, hand_, round_seconds, round_turns).base_ms_of;

        const Clock::time_point start = Clock::now();
        const int total = int(std::ceil(options_.budget));
        for (double spent = 0, last_round = 0; spent + last_round < options_.budget;) {
            if (progress_) progress_("seconds of tuning", int(spent), total);
            const KernelChoices proposals = propose();
            if (proposals.empty()) break;
            measure(screen(proposals, check));
            const double now = std::chrono::duration<double>(Clock::now() - start).count();
            last_round = now - std::exchange(spent, now);
        }
        if (!leaders_.empty()) measure(KernelChoices(leaders_));
        if (progress_) progress_("seconds of tuning", total, total);
        return audit();
    }

private:
    void warn(const std::string &message) const {
        if (compile_.warn) compile_.warn(message);
    }

    Program select(const KernelChoices &choices, const std::string &scheduler = "hand") const {
        ScheduleOptions schedule = compile_.schedule;
        schedule.all = {scheduler};
        schedule.only.clear();
        schedule.by_kernel = choices;
        Graph graph = import_model(compile_.model, compile_.import);
        return select_kernels(graph, target_, schedule);
    }

    Session open(const KernelChoices &choices) const {
        CompileOptions options = compile_;
        options.schedule.by_kernel = choices;
        return {Library(options), std::nullopt, options_.threads};
    }

    /// The last round's leaders again, and something new for the kernels with the most time for each candidate so far.
    KernelChoices propose() {
        std::multimap<double, std::string, std::greater<>> queue;
        for (const auto &[signature, candidates] : candidates_)
            queue.emplace(ms_of_[signature] / (1 + candidates.offered()), signature);
        const std::vector<Kernel> &built = incumbent_->library().variant().program.kernels;
        KernelChoices proposals = leaders_;
        double threshold = 0;
        for (const auto &[worth, signature] : queue) {
            if (proposals.size() >= kernels_per_round + leaders_.size() || worth < threshold) break;
            const auto kernel = std::ranges::find(built, signature, &Kernel::signature);
            if (kernel == built.end() || proposals.contains(signature)) continue;
            const KernelChoice best = best_.contains(signature) ? best_.at(signature) : KernelChoice();
            if (const std::optional<KernelChoice> choice = candidates_.at(signature).next(best, *kernel)) {
                proposals[signature] = *choice;
                threshold = std::max(threshold, worth / 16);
            }
        }
        return proposals;
    }

    /// Returns those that fit their kernels and give the right results.
    KernelChoices screen(KernelChoices proposals, KernelCheck &check) {
        const Program program = select(merged(proposals, best_));
        for (const auto &[signature, reason] : misfits(program, {.by_kernel = proposals})) proposals.erase(signature);
        std::erase_if(proposals, [&](const auto &entry) { return !check.keeps_layouts(program, entry.first); });
        std::set<std::string> unchecked;
        for (const auto &[signature, choice] : proposals) {
            if (!leaders_.contains(signature)) unchecked.insert(signature);
        }
        for (const auto &[signature, reason] : check.failures(program, unchecked, autoscheduler_seconds)) {
            warn(fmt::format("{} is rejected for '{}': {}", text_of(proposals.at(signature)), signature, reason));
            proposals.erase(signature);
            rejected_++;
        }
        return proposals;
    }

    void measure(const KernelChoices &proposals) {
        if (proposals.empty()) return;
        const Comparison trial = compare(open(merged(proposals, best_)), *incumbent_, round_seconds, round_turns);
        ms_of_ = trial.base_ms_of;
        // A very slow kernel slows the others too, as they find the caches cold.
        KernelChoices hopeful = proposals;
        const auto is_hopeless = [&](const auto &entry) { return trial.ratio_of.at(entry.first) > hopeless_ratio; };
        if (const size_t count = std::erase_if(hopeful, is_hopeless); count > 0) {
            measured_ += int(count);
            std::erase_if(leaders_, is_hopeless);
            return measure(hopeful);
        }
        const KernelChoices earlier = std::exchange(leaders_, {});
        KernelChoices winners;
        for (const auto &[signature, choice] : proposals) {
            measured_ += earlier.contains(signature) ? 0 : 1;
            if (trial.ratio_of.at(signature) < winning_ratio)
                (earlier.contains(signature) ? winners : leaders_)[signature] = choice;
        }
        if (!winners.empty()) keep(merged(winners, best_));
    }

    void keep(const KernelChoices &choices) {
        KernelChoices &saved = file_[target_.name];
        for (const auto &[signature, choice] : best_) saved.erase(signature);
        best_ = choices;
        saved = merged(best_, saved);
        write_schedule_file(options_.file, file_);
        incumbent_.emplace(open(best_));
    }

    /// Drops the entries that do not beat the hand rules, and all if the model as a whole does not.
    TuneResult audit() {
        for (;;) {
            const Comparison tuned = compare(*incumbent_, hand_, final_seconds, final_turns);
            KernelChoices kept = best_;
            std::erase_if(kept, [&](const auto &entry) { return tuned.ratio_of.at(entry.first) > keeping_ratio; });
            if (kept == best_ && tuned.ratio > 1) kept.clear();
            if (kept == best_) return result_of(tuned);
            for (const auto &[signature, choice] : best_) {
                if (!kept.contains(signature))
                    warn(fmt::format("{} is dropped for '{}': it gains nothing", text_of(choice), signature));
            }
            keep(kept);
        }
    }

    TuneResult result_of(const Comparison &tuned) const {
        TuneResult result{{}, tuned.base_ms, tuned.base_ms * (best_.empty() ? 1 : tuned.ratio), measured_, rejected_};
        for (const auto &[signature, choice] : best_) {
            const double hand_ms = tuned.base_ms_of.at(signature);
            result.gains.push_back({signature, choice, hand_ms, hand_ms * tuned.ratio_of.at(signature)});
        }
        return result;
    }

    CompileOptions compile_;
    TuneOptions options_;
    Target target_;
    ScheduleFile file_;
    Session hand_;
    Progress progress_;
    std::optional<Session> incumbent_;
    KernelChoices best_;
    KernelChoices leaders_; ///< have won one round
    std::map<std::string, Candidates> candidates_;
    std::map<std::string, double> ms_of_;
    int measured_ = 0, rejected_ = 0;
};

} // namespace

TuneResult tune(const CompileOptions &compile, const TuneOptions &options) {
    if (compile.targets.size() > 1) refuse("tune takes one target at a time; the file keeps the entries of each");
    require_writable_folder(std::filesystem::absolute(options.file).parent_path());
    CompileOptions one = compile;
    if (one.targets.empty()) one.targets = {parse_target("host")};
    return Tuner(one, options).run();
}

} // namespace quench
