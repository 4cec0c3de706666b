// Maps: vectors along one axis, and each inner stage just outside the loops that it does not depend on.
#include "graph/rewrite.h"
#include "schedules/hand.h"
#include "schedules/rule_terms.h"

#include <bit>

namespace quench {
namespace {

using Halide::TailStrategy;
using Halide::Var;

int64_t steps_of(const Formula &reduction) {
    Dim steps = 1;
    for (const Dim &index : reduction->dims) steps = steps * index.atom()->a;
    return steps.constant().value_or(max_elements);
}

/// Repeats some of the last but one step, if there is sure to be a whole one.
TailStrategy tail_for(int64_t step, const Dim &extent) {
    return provably_at_most(step, extent) ? TailStrategy::ShiftInwards : TailStrategy::GuardWithIf;
}

/// With `shares_sweep` the stage's first index is unrolled, and all its values are computed in one sweep.
void schedule_partials(InnerStage &stage, int natural, bool shares_sweep) {
    const Var lane = stage.partials.args()[0];
    const size_t inside = shares_sweep ? 1 : 0;
    const Var each = stage.indices.size() > inside ? stage.func.args()[inside] : Var::outermost();
    stage.partials.compute_at(stage.func, each)
        .bound(lane, 0, stage.lanes)
        .store_in(Halide::MemoryType::Register)
        .vectorize(lane);
    std::vector<Halide::VarOrRVar> order = {lane};
    if (shares_sweep) order.emplace_back(stage.func.args()[0]);
    for (const Halide::RVar &step : stage.partials.rvars(0)) order.emplace_back(step);
    stage.partials.update(0).reorder(order).vectorize(lane);
    // A loop of a few short steps would take as long as they do.
    if (steps_of(stage.formula) <= int64_t{8} * stage.lanes && stage.lanes <= 16 && !shares_sweep &&
        !has_polynomial(stage.formula) && stage.formula->dims.size() == 1)
        stage.partials.update(0).unroll(stage.partials.rvars(0)[0]);
    if (shares_sweep) {
        stage.partials.unroll(stage.func.args()[0]);
        stage.partials.update(0).unroll(stage.func.args()[0]);
    }
    if (stage.leftover.defined()) {
        stage.partials.update(1).vectorize(stage.leftover[0], std::min(natural, stage.lanes),
                                           TailStrategy::GuardWithIf);
        if (stage.formula->dims.back().atom()->a.constant()) stage.partials.update(1).unroll(stage.leftover[0]);
    }
    for (Halide::Func &fold : stage.folds) {
        fold.compute_at(stage.func, stage.indices.empty() ? each : stage.func.args()[0])
            .store_in(Halide::MemoryType::Register)
            .vectorize(lane);
    }
    if (shares_sweep) stage.func.unroll(stage.func.args()[0]);
}

/// `along` is covered by exactly one vector if `width` is 0, and `beside` is unrolled with it.
void vectorize_stage(InnerStage &stage, const Dim &along, int width, const std::vector<Var> &beside,
                     int most_unrolled = 9) {
    const Var index(along.text()), lane = width == 0 ? index : Var("lane");
    std::vector<Halide::Stage> steps = {stage.func};
    if (stage.func.has_update_definition()) steps.push_back(stage.func.update());
    for (size_t i = 0; i < steps.size(); i++) {
        const TailStrategy tail = steps.size() == 1 ? tail_for(width, along.atom()->a) : TailStrategy::GuardWithIf;
        if (width != 0) steps[i].split(index, index, lane, width, tail);
        std::vector<Halide::VarOrRVar> order = {lane};
        order.insert(order.end(), beside.begin(), beside.end());
        // Many steps, each to another row, are taken for a run of vectors together, so that memory is read in order.
        if (i == 1 && width != 0 && steps_of(stage.formula) >= 32 && along.atom()->a.typical() >= 4 * width) {
            const Var in_run("in_run");
            steps[i].split(index, index, in_run, 64, TailStrategy::GuardWithIf);
            order.emplace_back(in_run);
        }
        for (int r = 0; i == 1 && r < stage.domain.dimensions(); r++) {
            order.emplace_back(stage.domain[r]);
            if (steps_of(stage.formula) <= most_unrolled && beside.empty()) steps[i].unroll(stage.domain[r]);
        }
        if (width != 0) order.emplace_back(index);
        steps[i].reorder(order).vectorize(lane);
        for (const Var &other : beside) steps[i].unroll(other);
    }
}

void schedule_inner(InnerStage &stage, Halide::Func output, const ScheduleContext &context) {
    const std::vector<Axis> &axes = context.spec.axes;
    const auto depends_on = [&](int axis) { return std::ranges::count(stage.indices, axes[axis].index) > 0; };
    const bool is_row = stage.formula->op == Op::row && !stage.formula->dims.empty();
    const auto is_axis = [&](const Dim &index) { return std::ranges::find(axes, index, &Axis::index) != axes.end(); };
    // Within another reduction it stays where Halide puts it, in the innermost loop of its user.
    if (!std::all_of(stage.indices.begin() + (is_row ? 1 : 0), stage.indices.end(), is_axis)) return;

    const int vector_axis = context.knob("vector_axis"),
              natural = context.target.vector_bytes / size_of(stage.formula.type());
    int level = int(axes.size());
    while (level > vector_axis && (depends_on(level - 1) || !axes[level - 1].index.atom())) level--;
    if (level == int(axes.size()))
        stage.func.compute_root();
    else
        stage.func.compute_at(output, output.args()[level]);

    const auto width_along = [&](const Dim &index) {
        return int(std::min<uint64_t>(natural, std::bit_floor(uint64_t(index.atom()->a.upper_bound()))));
    };
    if (stage.lanes != 0) {
        schedule_partials(stage, natural, vector_axis == 1 && depends_on(0));
    } else if (is_row) {
        const Dim &along = stage.indices[0];
        const Formula &element = stage.formula->operands[0];
        const int width = width_along(along) * (has_polynomial(element) ? context.knob("row_vectors") : 1);
        stage.func.align_storage(stage.func.args()[0], width);
        // Taking the lanes of a vector apart for a lookup costs more than loading them one by one.
        if (element->op == Op::load && is_gather(element, along))
            stage.func.unroll(stage.func.args()[0], std::min(width, 4), tail_for(std::min(width, 4), along.atom()->a));
        else
            vectorize_stage(stage, along, width, {});
    } else if (level == vector_axis && depends_on(level)) {
        std::vector<Var> beside;
        if (level == 1 && depends_on(0)) beside.push_back(output.args()[0]);
        vectorize_stage(stage, axes[level].index, 0, beside, context.is_set("whole_row") ? 25 : 9);
    } else if (level > 1 && depends_on(0)) {
        vectorize_stage(stage, axes[0].index, width_along(axes[0].index), {});
    } else if (stage.formula->op == Op::ordered_sum && steps_of(stage.formula) >= 16 && level == 1 && depends_on(1) &&
               context.knobs.contains("rows")) {
        // Each addition waits for the one before, so rows take turns.
        const Var row("row");
        stage.func.update()
            .split(output.args()[1], output.args()[1], row, context.knob("rows"), TailStrategy::GuardWithIf)
            .reorder(row, stage.domain[0])
            .unroll(row);
    }
}

/// Tiles are loaded as vectors along the second axis and interleaved, within blocks of whole cache lines.
void schedule_transposes(MapStages &stages, const ScheduleContext &context) {
    const std::vector<Var> axes = stages.output.args();
    const Var &x = axes[0], &y = axes[1];
    const Var lane("lane"), row("row"), tile_x("tile_x"), tile_y("tile_y");
    // Whether the rows that are written lie further apart than those that are read, as planes of an image do.
    const bool is_wide =
        context.spec.axes[1].stride.typical() > widest_stride(context.spec.formula, context.spec.axes[0].index);
    const int run = context.knob("run");
    const Var &along_planes = is_wide ? tile_x : tile_y;
    const auto tile = [&](Halide::Stage stage, const std::vector<int> &sizes) {
        stage.tile(x, y, lane, row, sizes[0], sizes[1], TailStrategy::ShiftInwards)
            .tile(x, y, tile_x, tile_y, is_wide ? std::max(run / sizes[0], 1) : 4, is_wide ? 4 : run / sizes[1],
                  TailStrategy::GuardWithIf)
            .reorder(lane, row, along_planes, is_wide ? tile_y : tile_x, is_wide ? y : x, is_wide ? x : y)
            .vectorize(lane)
            .unroll(row)
            .never_partition_all();
        const bool is_batch = axes.size() > 2 && context.spec.axes.back().extent.typical() > 1;
        if (context.knob("tasks") > 1) stage.parallel(is_batch ? axes.back() : is_wide ? x : y);
    };
    context.tile_where_it_fits(stages.output, {context.knob("width"), context.knob("height")}, tile);
    for (InnerStage &stage : stages.inner) {
        if (!is_transposing_stage(context.spec, stage.formula)) continue;
        // Under a select, Halide computes only the part of a tile that is chosen.
        stage.func.compute_at(stages.output, along_planes)
            .store_in(Halide::MemoryType::Stack)
            .tile(x, y, lane, row, context.knob("width"), context.knob("height"), TailStrategy::GuardWithIf)
            .unroll(lane)
            .vectorize(row);
    }
}

/// LLVM 21 never finishes some interleavings: of odd widths, and of 64 bytes in two stores that overlap.
int interleaved_width(const ScheduleContext &context) {
    const int width = int(std::bit_floor(unsigned(context.knob("vector"))));
    return context.spec.axes[1].extent.typical() < 128 ? std::min(width, 32) : width;
}

} // namespace

void hand_schedule(MapStages &stages, const ScheduleContext &context) {
    if (context.knobs.contains("height")) return schedule_transposes(stages, context);
    const std::vector<Var> axes = stages.output.args();
    const int vector_axis = context.knob("vector_axis"), tasks = context.knob("tasks");
    int parallel_axis = int(axes.size()) - 1;
    while (parallel_axis > vector_axis && context.spec.axes[parallel_axis].extent.typical() < 2) parallel_axis--;
    const int leaps = context.is_set("leaps") ? context.knob("leaps") : 1, leaping_axis = vector_axis + 1;
    if (leaps > 1 && parallel_axis == leaping_axis + 1) parallel_axis = leaping_axis;

    const int rows = context.knobs.contains("rows") ? context.knob("rows") : 1;
    const Var lane("lane"), row("row"), task("task");
    const auto tile = [&](Halide::Stage stage, const std::vector<int> &sizes) {
        stage.split(axes[vector_axis], axes[vector_axis], lane, sizes.back(), TailStrategy::ShiftInwards);
        if (context.is_set("scalar"))
            stage.unroll(lane);
        else
            stage.vectorize(lane);
        if (vector_axis == 1) stage.unroll(axes[0]);
        if (rows > 1) {
            // Among many rows that take turns, repeating a few costs less than asking in each step which exist.
            const bool take_turns = !parts_of(context.spec.formula, Op::ordered_sum).empty();
            const TailStrategy tail =
                take_turns ? tail_for(int64_t{16} * rows, context.spec.axes[1].extent) : TailStrategy::GuardWithIf;
            stage.split(axes[1], axes[1], row, rows, tail).never_partition(axes[1]);
        }
        if (context.is_set("whole_row") && (tasks == 1 || parallel_axis != vector_axis))
            stage.unroll(axes[vector_axis]);
        if (leaps > 1) {
            stage.split(axes[leaping_axis], axes[leaping_axis], row, leaps, TailStrategy::GuardWithIf)
                .reorder(axes[leaping_axis + 1], axes[leaping_axis]);
        }
        if (tasks == 1) return;
        const int beside = parallel_axis == leaping_axis ? rows * leaps : 1;
        const int unit = (parallel_axis == vector_axis ? sizes.back() : beside) * tasks;
        const Halide::Expr share = Halide::Internal::simplify((context.extent(parallel_axis) + unit - 1) / unit);
        stage.split(axes[parallel_axis], task, axes[parallel_axis], share, TailStrategy::GuardWithIf)
            .parallel(task)
            .never_partition(task);
    };
    std::vector<int> sizes(vector_axis + 1, 1);
    sizes.back() = vector_axis == 0 ? context.knob("vector") : interleaved_width(context);
    context.tile_where_it_fits(stages.output, sizes, tile);
    for (InnerStage &stage : stages.inner) schedule_inner(stage, stages.output, context);
}

} // namespace quench
