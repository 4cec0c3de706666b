// The hand rules: from a kernel's shapes and a target's facts to the knobs of its schedule.
#pragma once
#include "generators/kernel_spec.h"
#include "schedules/choice.h"
#include "schedules/target.h"

#include <set>

namespace quench {

/// Records a kernel's knobs as they are decided, letting a user's values stand where they are in range.
class KnobSetter {
public:
    explicit KnobSetter(Knobs wanted) : wanted_(std::move(wanted)) {}

    /// The user's value if there is one, else `rule`; either way within [low, high].
    int operator()(const std::string &name, int64_t rule, int64_t low, int64_t high) {
        ranges[name] = {int(low), int(std::max(low, high))};
        return decided[name] = int(std::clamp(wanted_or(name, rule), low, std::max(low, high)));
    }

    bool is_wanted(const std::string &name) const { return wanted_.contains(name); }
    int64_t wanted_or(const std::string &name, int64_t rule) const { return is_wanted(name) ? wanted_.at(name) : rule; }

    Knobs decided;
    std::map<std::string, KnobRange> ranges;

private:
    Knobs wanted_;
};

/// Decides every knob that the hand schedule of `spec` reads.
void decide_schedule(const KernelSpec &spec, const Target &target, KnobSetter &knob);
/// The same, for a spec without a product.
void decide_map(const KernelSpec &spec, const Target &target, KnobSetter &knob);

/// The slots that the formula loads from, and that are too large to count on in the second cache.
std::set<int> large_operands(const KernelSpec &spec);

/// By its windows and types; the weights must suit it too.
bool allows_winograd(const Product &product);
/// That, with 3x3 taps.
bool is_plain_3x3(const Product &product);
/// Whether Winograd is expected to beat the direct sum, for a layer that could take either. If the layer stands for one
/// with another window, `share` is the other's multiplies over its own.
bool winograd_pays(const Target &target, const Product &product, const Shape &output, std::optional<double> share = {});
/// Whether a Winograd kernel runs along one axis, and has too few rows to share among threads.
bool has_few_rows(const KernelSpec &spec);

/// Whether a matrix unit is expected to beat vectors, for a layer that sums `taps` runs of `depth` bytes.
bool matrix_pays(int64_t pixels, int64_t depth, int64_t taps);
/// The groups of 4 that each of its instructions takes from such a run, which must be padded to a multiple of them.
int64_t matrix_steps(int64_t depth);

} // namespace quench
