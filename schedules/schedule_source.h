// Any pipeline's schedule, read back from its Funcs, so that all schedulers' results look alike.
#pragma once
#include <Halide.h>

namespace quench {

/// Halide's C++ directives, in an order that has the same effect as the original's. Inlined Funcs are left out.
std::string schedule_source(const Halide::Pipeline &pipeline);

/// Every Func of the pipeline, by name.
std::map<std::string, Halide::Internal::Function> functions_of(const Halide::Pipeline &pipeline);

} // namespace quench
