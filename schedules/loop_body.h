// For lowering passes that change what a loop does, but not how it runs.
#pragma once
#include <Halide.h>

namespace quench {

inline Halide::Internal::Stmt with_body(const Halide::Internal::For *loop, const Halide::Internal::Stmt &body) {
    return Halide::Internal::For::make(loop->name, loop->min, loop->extent, loop->for_type, loop->partition_policy,
                                       loop->device_api, body);
}

} // namespace quench
