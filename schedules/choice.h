// What a user can decide about how kernels are built. No choice changes an integer result.
#pragma once
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace quench {

/// Named integers that steer a kernel's algorithm and hand schedule, such as {"pixels": 6, "winograd": 1}.
using Knobs = std::map<std::string, int>;

/// For a knob that only some kernels have.
inline bool is_set(const Knobs &knobs, const std::string &name) { return knobs.contains(name) && knobs.at(name) != 0; }

/// The values that a knob of one kernel can take, given those decided before it.
struct KnobRange {
    int low, high;
};

inline constexpr std::array autoschedulers = {"Adams2019", "Mullapudi2016", "Li2018"};

struct KernelChoice {
    std::string scheduler = "hand";                ///< "hand", "plain", "plugin" or an autoscheduler's name
    std::map<std::string, std::string> parameters; ///< of an autoscheduler; a plug-in has its "file"
    Knobs knobs;                                   ///< override the hand rules

    /// A user's schedule may build on the hand schedule, so it gets the same knobs.
    bool reads_knobs() const { return scheduler == "hand" || scheduler == "plugin"; }
    bool is_automatic() const;
    /// Whether the schedule is someone else's, so that its failure is no bug in Quench.
    bool is_foreign() const { return is_automatic() || scheduler == "plugin"; }
    /// Those that the parameters name. Their contents decide the code.
    std::vector<std::string> files() const;
    bool operator==(const KernelChoice &) const = default;
};

/// From "hand", "plain", "auto", an autoscheduler's name, or the path of a plug-in, which ends in ".so". An
/// autoscheduler comes with our defaults for its parameters. Refuses any other name.
KernelChoice choice_named(const std::string &name);

/// "hand vectors=4 width=6"
std::string text_of(const KernelChoice &choice);

/// By Kernel::signature.
using KernelChoices = std::map<std::string, KernelChoice>;

struct ScheduleOptions {
    KernelChoice all; ///< for kernels that are not in `by_kernel`
    KernelChoices by_kernel;
    bool fuse = true;
    bool optimize_size = false; ///< stores every quantized weight as one byte
    /// If there are any, `all` is only for kernels whose signature contains one of these.
    std::vector<std::string> only = {};
    /// What a schedule file holds, by Target::name. compile() adds each target's to `by_kernel`.
    std::map<std::string, KernelChoices> by_target = {};
    double time_limit = 300;       ///< seconds for a foreign schedule of one kernel, with its compilation
    bool fall_back = false;        ///< to the hand schedule, where a foreign one fails or passes the limit
    int64_t cache_bytes = 1 << 20; ///< of L2; larger tensors are computed a few images or rows at a time
    bool may_loop = true;          ///< whether whatever runs the calls can repeat them

    /// By `only`.
    bool is_chosen(const std::string &signature) const;
    KernelChoice choice_for(const std::string &signature) const;
};

} // namespace quench
