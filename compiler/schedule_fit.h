// Whether what a user asked of the kernels is what they got.
#pragma once
#include "compiler/program.h"

namespace quench {

/// For each entry of `options.by_kernel` that `program` does not follow to the letter: its signature, and why.
std::map<std::string, std::string> misfits(const Program &program, const ScheduleOptions &options);

/// A message for each of `options.only`, and each knob of `options.all`, that no kernel answers to.
std::vector<std::string> idle_options(const Program &program, const ScheduleOptions &options);

} // namespace quench
