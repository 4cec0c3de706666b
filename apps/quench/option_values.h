// The small syntaxes inside option values. Each function refuses bad text with an example of good text.
#pragma once
#include "compiler/compiler.h"

namespace quench {

/// NAME=VALUE, NAME=MIN..MAX or NAME=MIN..MAX:TYPICAL
void add_dim(ImportOptions &options, const std::string &text);
/// INPUT=1,3,224,224
void add_shape(ImportOptions &options, const std::string &text);
/// INPUT=FILE. Returns the file.
std::filesystem::path add_binding(ImportOptions &options, const std::string &text);
/// NAME=VALUE, of an autoscheduler
void add_parameter(KernelChoice &choice, const std::string &text);
/// NAME=INTEGER
void add_knob(KernelChoice &choice, const std::string &text);

} // namespace quench
