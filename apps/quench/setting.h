// What bench and explain measure, and all that a reader needs to repeat it.
#pragma once
#include "apps/quench/commands.h"
#include "apps/workbench/report.h"

namespace quench {

/// With the request's input files, or else made-up inputs.
Session open_session(const Request &request);

/// The model, the machine, the versions and the options.
Json describe_setting(const Request &request, const Session &session);

} // namespace quench
