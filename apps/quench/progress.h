#pragma once
#include "compiler/compiler.h"

namespace quench {

/// Reports on stderr once work has taken a while: as one changing line on a terminal, else as a line now and then.
Progress progress_on_stderr();

} // namespace quench
