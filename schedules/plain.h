// The plain schedule: scalar loops in the order of the algorithm. It runs on any target.
#pragma once
#include "generators/algorithms.h"

namespace quench {

/// Stores only the stages whose work would otherwise be repeated.
void plain_schedule(Stages &stages);

} // namespace quench
