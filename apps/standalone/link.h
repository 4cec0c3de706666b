#pragma once
#include "compiler/system/toolchain.h"

namespace quench {

/// Links main.c and the harness with libNAME.a into the program NAME. It serves as CompileOptions::extra_files.
std::vector<std::string> link_standalone(const std::string &name, const Toolchain &toolchain,
                                         const std::filesystem::path &folder);

} // namespace quench
