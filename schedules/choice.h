// What a user can decide about how kernels are built. No choice changes an integer result.
#pragma once
#include <map>
#include <string>
#include <vector>

namespace quench {

/// Named integers that steer a kernel's algorithm and hand schedule, such as {"pixels": 6, "winograd": 1}.
using Knobs = std::map<std::string, int>;

/// The values that a knob of one kernel can take, given those decided before it.
struct KnobRange {
    int low, high;
};

struct KernelChoice {
    std::string scheduler = "hand";                ///< "hand", "plain" or an autoscheduler's name
    std::map<std::string, std::string> parameters; ///< of an autoscheduler
    Knobs knobs;                                   ///< override the hand rules

    /// A user's schedule may build on the hand schedule, so it gets the same knobs.
    bool reads_knobs() const { return scheduler == "hand" || scheduler == "plugin"; }
};

/// "hand vectors=4 width=6"
std::string text_of(const KernelChoice &choice);

struct ScheduleOptions {
    KernelChoice all;                              ///< for kernels that are not in `by_kernel`
    std::map<std::string, KernelChoice> by_kernel; ///< by Kernel::signature
    bool fuse = true;
    bool optimize_size = false; ///< stores every quantized weight as one byte
    /// If there are any, `all` is only for kernels whose signature contains one of these.
    std::vector<std::string> only = {};

    KernelChoice choice_for(const std::string &signature) const;
};

} // namespace quench
