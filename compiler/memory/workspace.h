// Where a program's buffers and scratch lie in the caller's workspace.
#pragma once
#include "compiler/memory/envelope.h"
#include "compiler/memory/planner.h"
#include "compiler/program.h"

namespace quench {

struct Workspace {
    static constexpr int no_block = -1;

    /// The blocks and their places with every free dimension at its typical value. Steps are Program::calls.
    std::vector<Block> blocks;
    MemoryPlan plan;
    /// Of each block: aligned, free of run-time extents, and never falling as a free dimension grows.
    std::vector<Dim> sizes;
    /// By Program::buffers, and by Program::calls for their shared scratch.
    std::vector<int> block_of_buffer, block_of_scratch;
    /// What the calls need for each worker, in the same terms as `sizes`. The largest of these serves all.
    std::vector<Dim> worker_scratch;
};

/// Lets each extent that the program finds at run time vary up to its bound, on top of what varies already.
Envelope with_extents_at_bounds(Envelope envelope, const Program &program);

/// `scratch` has an entry for each kernel.
Workspace plan_workspace(const Program &program, const std::vector<Scratch> &scratch,
                         const std::vector<FreeDim> &free_dims);

} // namespace quench
