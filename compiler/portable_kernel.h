// Keeps a kernel to the instructions that its target's CPU check asks for.
#pragma once
#include "compiler/program.h"

namespace quench {

/// compile_kernel(), but the object is free of SSE4a.
///
/// Halide has VNNI only as part of Zen 4, for which LLVM now and then shuffles bytes with SSE4a. No Intel CPU has that,
/// so such a kernel is compiled again for plain AVX-512.
Scratch compile_portable_kernel(const Kernel &kernel, const Target &target, const std::string &symbol,
                                const std::filesystem::path &object, const ListingFiles &listings = {});

} // namespace quench
