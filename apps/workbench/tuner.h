// Searches for schedules that beat the hand rules on this machine.
#pragma once
#include "compiler/compiler.h"

namespace quench {

struct TuneOptions {
    std::filesystem::path file;
    double budget = 120; ///< seconds of search, after the first build
    int threads = 1;
};

struct TuneResult {
    struct Gain {
        std::string signature;
        KernelChoice choice;
        double hand_ms, tuned_ms; ///< of all the kernel's steps
    };
    std::vector<Gain> gains;
    double hand_ms, tuned_ms;
    int measured, rejected; ///< candidates
};

/// Starts from what the file holds, if it exists, and saves each gain as it is found. Entries for other targets and
/// kernels stay as they are.
TuneResult tune(const CompileOptions &compile, const TuneOptions &options);

} // namespace quench
