#include "compiler/memory/workspace.h"

#include <algorithm>

namespace quench {
namespace {

/// A kernel's scratch in terms of one call's scalars.
Scratch scratch_of(const Call &call, const Program &program, const std::vector<Scratch> &scratch) {
    const auto *run = std::get_if<Call::RunKernel>(&call.action);
    if (!run) return {};
    const std::vector<Dim> &symbols = program.kernels.at(run->kernel).symbols;
    std::map<std::string, Dim> arguments;
    for (size_t i = 0; i < symbols.size(); i++) arguments[symbols[i].atom()->text] = call.scalars.at(i);
    return {scratch[run->kernel].shared.substitute(arguments), scratch[run->kernel].per_worker.substitute(arguments)};
}

/// What a loop reads from before it, or writes for after it, must last through all its steps.
void keep_through_loop(std::vector<Block> &blocks, int from, int to) {
    for (Block &block : blocks) {
        if (block.first < from && block.last >= from) block.last = std::max(block.last, to);
        if (block.first <= to && block.last > to) block.first = std::min(block.first, from);
    }
}

} // namespace

Envelope with_extents_at_bounds(Envelope envelope, const Program &program) {
    for (const Call &call : program.calls) {
        if (const auto *set = std::get_if<Call::SetExtent>(&call.action)) {
            envelope.let_vary(set->symbol, 0, envelope.upper(set->bound));
        } else if (const auto *repeat = std::get_if<Call::Repeat>(&call.action)) {
            const auto &[first, count, total, most] = repeat->chunks;
            envelope.let_vary(first, 0, envelope.upper(total));
            if (count.atom()) envelope.let_vary(count, 0, envelope.upper(min(total, most)));
        }
    }
    return envelope;
}

Workspace plan_workspace(const Program &program, const std::vector<Scratch> &scratch,
                         const std::vector<FreeDim> &free_dims) {
    Envelope smaller_shapes;
    for (const FreeDim &dim : free_dims) smaller_shapes.let_vary(dim.symbol, dim.symbol.lower_bound(), dim.symbol);
    const Envelope envelope = with_extents_at_bounds(smaller_shapes, program);
    const auto room_for = [&](const Dim &bytes) { return round_up(max(envelope.upper(bytes), 0), buffer_alignment); };

    Workspace workspace;
    const auto add_block = [&](const Dim &bytes, int step) {
        const Dim &size = workspace.sizes.emplace_back(room_for(bytes));
        // The cap keeps sums from overflowing. A block beyond it is placed as if it were smaller, which is still right.
        workspace.blocks.push_back({std::clamp(size.typical(), buffer_alignment, int64_t(1) << 40), step, step});
        return int(workspace.blocks.size()) - 1;
    };
    workspace.block_of_buffer.assign(program.buffers.size(), Workspace::no_block);
    for (int step = 0; step < std::ssize(program.calls); step++) {
        const Call &call = program.calls[step];
        for (const Location &location : call.buffers) {
            if (location.space != Location::Space::workspace) continue;
            int &block = workspace.block_of_buffer.at(location.index);
            if (block == Workspace::no_block) block = add_block(program.buffers[location.index], step);
            workspace.blocks[block].last = step;
        }
        const auto [shared, per_worker] = scratch_of(call, program, scratch);
        workspace.block_of_scratch.push_back(shared == 0 ? Workspace::no_block : add_block(shared, step));
        workspace.worker_scratch.push_back(room_for(per_worker));
    }
    for (int step = 0; step < std::ssize(program.calls); step++) {
        if (const auto *repeat = std::get_if<Call::Repeat>(&program.calls[step].action))
            keep_through_loop(workspace.blocks, repeat->from, step);
    }
    workspace.plan = plan_memory(workspace.blocks);
    return workspace;
}

} // namespace quench
