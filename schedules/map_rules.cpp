// The hand rules for maps.
#include "graph/rewrite.h"
#include "schedules/rule_terms.h"
#include "schedules/rules.h"

#include <bit>
#include <ranges>

namespace quench {
namespace {

void decide_transposition(const KernelSpec &spec, const Target &target, int element_bytes, KnobSetter &knob) {
    // Rows a multiple of 1 KiB apart crowd into few sets of the L1 cache, so a tile takes whole lines of them, or few.
    const int64_t read_bytes = widest_stride(spec.formula, spec.axes[0].index) * element_bytes;
    const bool reads_collide = read_bytes % kib == 0;
    const int64_t written_bytes = typical(spec.axes[1].stride) * size_of(spec.formula.type());
    const bool writes_collide = written_bytes % kib == 0;
    // A height of 16 bytes gets the fewest shuffles (unpack_transposes.h).
    int64_t width = reads_collide || writes_collide ? 16 : target.lanes(), height = 4;
    if (element_bytes == 1) {
        height = written_bytes % (2 * kib) == 0 ? 8 : 16;
        width = height == 16 && target.vector_bytes == 64 && extent_of(spec, 0) >= 64 && !reads_collide ? 32 : 16;
    }
    const auto fitting = [&](size_t axis) { return int64_t(std::bit_floor(uint64_t(extent_of(spec, axis)))); };
    knob("width", std::min(width, fitting(0)), 1, std::min<int64_t>(limit_of(spec, 0), 32));
    knob("height", std::min(height, fitting(1)), 1, std::min<int64_t>(limit_of(spec, 1), 16));
    // The elements of a plane that are visited together. Zen 5 writes planes of floats twice as fast in short runs.
    // Sapphire Rapids, the CPU with a matrix unit, fetches floats ahead only in long ones.
    const bool writes_planes = typical(spec.axes[1].stride) * element_bytes > read_bytes;
    const int64_t run = element_bytes == 1 || reads_collide || writes_collide ? 256 : writes_planes ? 32 : 128;
    knob("run", !target.has_matrix_unit() ? run : element_bytes > 1 ? 1024 : writes_planes ? 256 : 64, 16, 1024);
}

bool has_uneven_steps(const Formula &formula, const Dim &index) {
    return index.atom() && std::ranges::any_of(parts_of(formula, Op::load), [&](const Formula &load) {
               const std::optional<Dim> address = load->operands[0].dim();
               return address && !stride_along(*address, index);
           });
}

/// Whether a long reduction steps from row to row, where the rows lie along `axis`.
bool reduces_across(const Formula &part, const Axis &axis) {
    return is_reduction(part->op) && typical(part->dims.back().atom()->a) >= 16 &&
           widest_stride(part, axis.index) == 1 &&
           widest_stride(part->operands[0], part->dims.back()) >= typical(axis.extent);
}

/// Whether each position along an axis has its own reductions.
bool is_reduced_for(const Formula &formula, const Axis &axis) {
    return !contains(formula, [&](const Formula &part) {
        return is_reduction(part->op) && !free_indices(part).contains(axis.index.text());
    });
}

/// Whether each result is a long reduction down a column, with enough columns side by side for several vectors.
bool takes_columns(const KernelSpec &spec, int axis, const Target &target) {
    const auto is_across = [&](const Formula &part) { return reduces_across(part, spec.axes[0]); };
    return axis == 0 && spec.axes[0].extent.constant().value_or(0) >= int64_t{2} * target.lanes() &&
           contains(spec.formula, is_across) &&
           std::ranges::all_of(spec.axes, [&](const Axis &each) { return is_reduced_for(spec.formula, each); });
}

/// Up to eight vectors take each step together, and so read whole lines with no wait for each other.
int64_t width_for_columns(int64_t columns, int narrowest, const Target &target) {
    const int64_t lanes = target.lanes(),
                  widest = std::min(columns, narrowest < 4 ? std::min<int64_t>(8 * lanes, 64) : 8 * lanes);
    const auto cost = [&](int64_t width) { return ceil_of(columns, width) * (width + 2 * lanes); };
    int64_t best = lanes;
    // LLVM makes scalars of bytes in other widths than powers of two.
    for (int64_t width = 2 * lanes; width <= widest; width += narrowest < 4 ? width : lanes)
        best = cost(width) < cost(best) ? width : best;
    return best;
}

int64_t usual_width(const KernelSpec &spec, const Axis &along, int narrowest, const Target &target) {
    // AVX-512 narrows one vector of floats at a time, and LLVM finds its min and max only in single vectors.
    const bool is_wide_float =
        target.vector_bytes == 64 && contains(spec.formula, [](const Formula &part) { return is_float(part.type()); });
    const int64_t stride = widest_stride(spec.formula, along.index);
    int64_t width = is_wide_float || stride > 2 ? target.lanes() : target.vector_bytes / narrowest;
    // The last pass of a normalization is so short that its loop costs 5% (Zen 3), unless it takes whole lines.
    if (target.vector_bytes == 32 && narrowest == 4 && stride == 1 && !is_reduced_for(spec.formula, along) &&
        provably_at_most(64, along.extent))
        width *= 2;
    // Four polynomials side by side gain 5 to 40% (Zen 5).
    if (target.vector_bytes >= 32 && provably_at_most(1024, along.extent) && stride == 1 &&
        (spec.axes.size() == 1 || !has_stage(spec.formula)) && has_polynomial(spec.formula))
        return int64_t{4} * target.lanes();
    const auto fitting = int64_t(std::bit_floor(uint64_t(typical(along.extent))));
    return std::min(width, along.extent.constant() ? fitting : std::max<int64_t>(target.lanes(), fitting));
}

/// The vectors of a stored row of polynomials that are computed side by side. Several gain 5 to 14% (Zen 3), unless the
/// last of them repeat too much.
void decide_row_vectors(const KernelSpec &spec, const Target &target, KnobSetter &knob) {
    std::optional<int> fewest;
    for (const Formula &row : parts_of(spec.formula, Op::row)) {
        if (row->dims.empty() || !has_polynomial(row->operands[0])) continue;
        const Dim &length = row->dims[0].atom()->a;
        const int64_t lanes = target.vector_bytes / size_of(row.type()), usual = typical(length);
        const auto suits = [&](int64_t step) {
            return provably_at_most(step, length) &&
                   14 * ceil_of(usual, step) * step <= 15 * ceil_of(usual, lanes) * lanes;
        };
        fewest = std::min(fewest.value_or(4), suits(4 * lanes) ? 4 : suits(2 * lanes) ? 2 : 1);
    }
    if (fewest) knob("row_vectors", *fewest, 1, 4);
}

/// Whether the loops, in the output's order, would read a matrix in columns that are narrower than a cache line.
bool walks_narrow_columns(const KernelSpec &spec, size_t axis, int element_bytes) {
    if (axis + 2 >= spec.axes.size() || has_stage(spec.formula)) return false;
    const auto stride = [&](size_t i) { return widest_stride(spec.formula, spec.axes[i].index); };
    const int64_t width = extent_of(spec, axis);
    return width * element_bytes < 64 && stride(axis + 1) * element_bytes >= 256 && stride(axis + 2) == width;
}

/// Whether a map only looks adjacent bytes up in a table of bytes.
bool is_byte_lookup(const KernelSpec &spec) {
    const Formula &entry = spec.formula;
    if (entry->op != Op::load || !is_byte(entry.type()) ||
        !provably_at_most(256, spec.operands[entry->value.integer].size))
        return false;
    Formula index = entry->operands[0];
    while (index->op == Op::cast) index = index->operands[0];
    return index->op == Op::load && is_byte(index.type()) && widest_stride(index, spec.axes[0].index) == 1;
}

/// Whether the loops take a load through long runs of adjacent elements, each once.
bool is_stream(const KernelSpec &spec, const Formula &load) {
    const std::optional<Dim> address = load->operands[0].dim();
    if (!address) return false;
    // From the inside out: the indices of stages, and then the axes from the first that moves the load.
    std::vector<Dim> loops = address->variables();
    std::erase_if(loops, [&](const Dim &variable) {
        return !variable.atom()->has_index || std::ranges::count(spec.axes, variable, &Axis::index) > 0;
    });
    std::ranges::sort(loops, {}, [&](const Dim &index) { return typical_stride(*address, index); });
    const auto is_idle = [&](const Axis &axis) { return !axis.index.atom() || !address->depends_on(axis.index); };
    for (const Axis &axis : spec.axes | std::views::drop_while(is_idle)) loops.push_back(axis.index);
    int64_t run = 1;
    for (const Dim &index : loops) {
        if (typical_stride(*address, index) != run || run > max_elements) break;
        run *= typical(index.atom()->a);
    }
    return run >= 16 * kib;
}

/// One stream from the third cache gains 10 to 15% (Zen 5). The CPU's own prefetcher does as well with several.
void decide_prefetch(const KernelSpec &spec, KnobSetter &knob) {
    const std::set<int> large = large_operands(spec);
    const auto is_other_read = [&](const Formula &part) {
        return part->op == Op::load && large.contains(int(part->value.integer)) && !is_stream(spec, part);
    };
    if (!large.empty())
        knob("prefetch_bytes", large.size() == 1 && !contains(spec.formula, is_other_read) ? 2 * kib : 0, 0, 16 * kib);
}

} // namespace

void decide_map(const KernelSpec &spec, const Target &target, KnobSetter &knob) {
    int narrowest = size_of(spec.formula.type());
    int64_t steps_for_each = 0;
    visit(spec.formula, [&](const Formula &part) {
        if (part->op == Op::load) narrowest = std::min(narrowest, size_of(part.type()));
        int64_t steps = 1;
        for (const Dim &index : part->dims)
            steps *= is_reduction(part->op) ? std::min<int64_t>(typical(index.atom()->a), 64) : 1;
        steps_for_each += steps;
    });
    int64_t work = steps_for_each;
    for (const Axis &axis : spec.axes) work = std::min(work, max_elements) * typical(axis.extent);

    knob("tasks", std::min<int64_t>(work / (256 * kib), 8), 1, 64);
    if (contains(spec.formula, [&](const Formula &part) { return is_transposing_stage(spec, part); })) {
        decide_transposition(spec, target, narrowest, knob);
        return;
    }

    decide_prefetch(spec, knob);
    decide_row_vectors(spec, target, knob);

    // A few interleaved values, such as a pixel's colours, are unrolled beside vectors along the next axis.
    const bool can_unroll = spec.axes.size() > 1 && spec.axes[0].extent.constant() && extent_of(spec, 0) <= 8;
    // Eight make a vector of their own, which is faster up to a stride of 2.
    const int64_t first_stride = widest_stride(spec.formula, spec.axes[0].index);
    const bool is_short = extent_of(spec, 0) <= 4 || first_stride > (extent_of(spec, 0) == 8 ? 2 : 1);
    const int axis = knob("vector_axis", can_unroll && is_short && extent_of(spec, 1) >= 8, 0, can_unroll);
    const Axis &along = spec.axes[axis];
    int64_t width = takes_columns(spec, axis, target) ? width_for_columns(extent_of(spec, 0), narrowest, target)
                                                      : usual_width(spec, along, narrowest, target);
    // The steps of one short row wait for each other, so several rows take each step together.
    const bool has_rows = axis == 0 && spec.axes.size() > 1 && !is_reduced_for(spec.formula, along);
    if (has_rows) {
        const int64_t length = extent_of(spec, 0);
        const bool is_one_chain = !parts_of(spec.formula, Op::ordered_sum).empty();
        knob("rows", length < 128 || is_one_chain ? 8 : length <= 512 ? 4 : 2 * kib / length, 1, 8);
    }
    if (axis == 0 && is_byte_lookup(spec) && knob("words", extent_of(spec, 0) >= 12 && work >= 16 * kib, 0, 1) != 0) {
        width = 12; // from four words on, LLVM makes gathers, which take 1.7 times as long (Zen 5)
    } else if (spec.formula->op == Op::load && is_gather(spec.formula, along.index) && !has_stage(spec.formula)) {
        // Bytes are looked up in 0.18 ns as scalars, and in 0.27 as the lanes of a vector (Zen 5).
        const bool is_scalar = knob("scalar", is_byte(spec.formula.type()), 0, 1) != 0;
        width = std::min<int64_t>(width, is_scalar ? 32 : 8);
    }
    width = knob("vector", width, 1, std::min<int64_t>(limit_of(spec, axis), 256));
    // A few steps down such a column are then taken across all the columns, so that each line is fetched once.
    if (walks_narrow_columns(spec, axis, narrowest)) knob("leaps", 4, 1, 64);
    // Where a short row is clamped or mirrored at its ends, unrolling turns its gathers into loads and shuffles.
    if (spec.axes.size() > size_t(axis) + 1 && along.extent.constant() && extent_of(spec, axis) <= 8 * width &&
        has_uneven_steps(spec.formula, along.index))
        knob("whole_row", steps_for_each * ceil_of(extent_of(spec, axis), width) <= 1024, 0, 1);
}

} // namespace quench
