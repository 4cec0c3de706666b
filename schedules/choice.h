// What a user can decide about how kernels are built. No choice changes an integer result.
#pragma once
#include <map>
#include <string>

namespace quench {

/// Named integers that steer a kernel's algorithm and hand schedule, such as {"pixels": 6, "winograd": 1}.
using Knobs = std::map<std::string, int>;

struct KernelChoice {
    std::string scheduler = "hand";                ///< "hand", "plain" or an autoscheduler's name
    std::map<std::string, std::string> parameters; ///< of an autoscheduler
    Knobs knobs;                                   ///< override the hand rules
};

struct ScheduleOptions {
    KernelChoice all;                              ///< for kernels that are not in `by_kernel`
    std::map<std::string, KernelChoice> by_kernel; ///< by Kernel::signature
    bool fuse = true;
    bool optimize_size = false; ///< stores every quantized weight as one byte
};

} // namespace quench
