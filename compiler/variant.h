// What compiling for one target decided: enough to explain a library.
#pragma once
#include "compiler/memory/workspace.h"

namespace quench {

struct CompiledVariant {
    Target target;
    /// Its calls are the library's steps. Once the library is built, its constants are released.
    Program program;
    std::vector<std::string> kernel_symbols; ///< by Program::kernels, as is `scratch`
    std::vector<Scratch> scratch;
    Workspace workspace;
    std::vector<FreeDim> free_dims; ///< in the library's order
};

} // namespace quench
