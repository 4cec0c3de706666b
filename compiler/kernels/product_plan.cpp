#include "compiler/kernels/product_plan.h"

#include "compiler/kernels/fill_vectors.h"
#include "compiler/kernels/packing.h"
#include "compiler/kernels/safe_pairs.h"
#include "compiler/kernels/winograd_forms.h"
#include "schedules/rule_terms.h"

namespace quench {
namespace {

using Algorithm = ProductSpec::Algorithm;

Type factor_type_of(const Product &product, const Target &target) {
    if (is_float(product.input.type())) return product.input.type();
    if (target.multiply == Multiply::mixed_bytes) return Type::u8;
    // One bias makes up for signed factors, so it cannot serve a batch of different matrices.
    return target.multiply == Multiply::signed_bytes && product.batch_axes == 0 ? Type::s8 : Type::s16;
}

/// Whether the last of `count` outputs, or the first, reads outside the input.
bool reaches_outside(const PixelAxis &axis, const Dim &count, int64_t taps) {
    const Window &window = axis.window;
    const Dim reach = (count - 1) * window.stride + (taps - 1) * window.dilation + 1 - window.pad;
    return !provably_at_most(window.pad, 0) || !provably_at_most(reach, axis.input_extent);
}

/// The pixel axes, from the last to the first, with the output's extent along each.
std::pair<std::vector<PixelAxis>, Shape> pixel_axes(const Product &product, const Shape &output, const Storage &input) {
    std::vector<PixelAxis> axes;
    Shape extents;
    for (int axis = int(output.size()); axis-- > 0;) {
        if (axis == product.channel_axis) continue;
        const size_t taken = axes.size(), windows = product.windows.size();
        PixelAxis pixels{product.input.shape()[axis], input.strides[axis],
                         taken < windows ? product.windows[windows - 1 - taken] : Window{}};
        pixels.is_padded = taken < windows && reaches_outside(pixels, output[axis], pixels.window.taps);
        axes.push_back(pixels);
        extents.push_back(output[axis]);
    }
    return {axes, extents};
}

/// Whether the taps along a row are better summed as one run of inputs: fewer instructions are then part empty.
bool is_worth_joining(int64_t inputs, int64_t taps, bool has_matrix_unit) {
    const auto tiles = [](int64_t depth) { return ceil_of(ceil_of(depth, 4), matrix_rows); };
    return taps > 1 && (inputs < 16 || (has_matrix_unit && tiles(taps * inputs) < taps * tiles(inputs)));
}

/// Gives each vector of output channels the run of input channels that its groups read.
void plan_groups(ProductPlan &plan, int64_t groups, int64_t inputs, int64_t outputs) {
    ProductSpec &spec = plan.spec;
    // In float, where 0 times another group's infinity is NaN, each lane reads its own group's channels instead.
    const int64_t block = outputs % spec.lanes == 0 ? outputs : is_float(spec.factor_type) ? 1 : spec.lanes;
    const int64_t spanned = spanned_groups(groups, outputs, block);
    spec.first_channel = min(floor_div(floor_div(plan.channel, block) * block, outputs), groups - spanned) * inputs;
    spec.group_channels = block == 1 ? 0 : block;
    spec.depth = spanned * inputs;
}

/// Pads the depth to whole tiles, if a matrix unit is to multiply them.
void plan_matrix(ProductPlan &plan, int64_t pixels, bool may_align, KnobSetter &knob) {
    ProductSpec &spec = plan.spec;
    const int64_t depth = spec.depth.typical(), line = int64_t{matrix_rows} * spec.group;
    if (knob("matrix", matrix_pays(pixels, depth, spec.taps()), 0, 1) == 0) return;
    // Rows that straddle cache lines take twice as long to load, so long ones that are used often get an aligned copy.
    const bool straddles = depth % line != 0 || (!spec.pixels.empty() && mod(spec.pixels[0].input_stride, line) != 0);
    const bool pays = straddles && depth > 3 * line && plan.channels.typical() * spec.taps() >= 256;
    const bool aligns = knob("align_input", pays, 0, may_align && spec.row_pitch == 0) != 0;
    spec.depth = round_up(spec.depth, aligns ? line : matrix_steps(depth) * spec.group);
}

/// Whether float weights lie as a matrix whose rows can be read in vectors of output channels.
bool has_rows_of_vectors(const Product &product, const Storage &weights) {
    return is_float(product.input.type()) && product.windows.empty() && product.groups == 1 &&
           weights.strides[product.batch_axes] == 1 && weights.strides.back() != 0;
}

/// Whether enough rows share such weights to repay a packed copy. Few do if the column of weights that a tile reads
/// would not stay in the first cache, as it is long, or its lines all fall into one set.
bool packing_pays(const ProductSpec &spec, const Storage &weights, int64_t rows, bool is_ragged) {
    // Ragged rows straddle cache lines, which costs as much as the copy past 32 rows of float32 (Zen 3).
    if (is_ragged && rows * size_of(spec.factor_type) > 128) return true;
    const bool overflows =
        spec.depth.typical() * size_of(spec.factor_type) > kib || weights.strides.back().typical() % kib == 0;
    return rows > int64_t{overflows ? 2 : 8} * spec.lanes;
}

/// Decides the knob `pack`, and plans to read computed weights where they lie if it is 0.
void plan_unpacked(ProductPlan &plan, const Product &product, const Storage &weights, int64_t rows, KnobSetter &knob) {
    if (!has_rows_of_vectors(product, weights)) return;
    // Where nothing may be read past a row, the last block of channels overlaps the one before, which suits long rows.
    const Dim &outputs = product.weights.shape()[product.batch_axes];
    const bool overlaps = !weights.is_roomy() && plan.channels != outputs;
    if (overlaps && outputs.constant().value_or(0) < int64_t{8} * plan.spec.lanes) return;
    const bool needs_packing =
        knob.is_wanted("prefetch") || knob.is_wanted("prefetch_bytes") || (overlaps && knob.is_wanted("short_block"));
    if (knob("pack", needs_packing || packing_pays(plan.spec, weights, rows, overlaps), 0, 1) != 0) return;
    plan.spec.weights_pitch = weights.strides.back();
    if (!overlaps) return;
    plan.channels = outputs;
    plan.channel = Dim::index(outputs);
}

/// The same plan with bytes in place of words, if that can be made exact and is then faster. `may_list` is whether
/// enough pixels share the weights to pay for longer ones.
std::optional<ProductPlan> plan_safe_pairs(Graph &graph, const Product &product, ProductPlan plan, bool may_list,
                                           KnobSetter &knob) {
    ProductSpec &spec = plan.spec;
    // Bytes are about a quarter faster than words.
    const double most_cost = double(spec.depth.typical()) / 4 * (1 + knob("extra_percent", 25, 0, 100) / 100.0);
    spec.factor_type = Type::u8;
    spec.group = 4;
    spec.depth = round_up(spec.depth, spec.group);
    spec.has_safe_pairs = true;
    plan.weights = pack_weights(graph, product, plan, Type::s8);
    plan.bias = pack_bias(graph, product, plan);
    const bool is_safe = are_pairs_safe(plan.weights.value());

    std::optional<SafeSteps> safe;
    if (may_list && spec.depth != 0) {
        const double rival_cost = is_safe ? 0.95 * double(spec.steps().typical()) : most_cost;
        safe = list_safe_steps(plan.weights.value(), spec.group_channels, rival_cost, knob);
    }
    if (is_safe && !safe) return plan;
    plan.weights->value.reset();
    if (!safe) return {};
    spec.lists = safe->lists;
    plan.weights = graph.constant(std::move(safe->weights));
    const Tensor records = graph.constant(Array::of(Type::s32, {std::ssize(safe->records)}, safe->records));
    plan.bias = graph.concat({plan.bias, records}, 0);
    return plan;
}

} // namespace

bool reads_input_in_place(const Product &product, const Storage &input, const Target &target) {
    const Dim &channels = product.input.shape()[product.channel_axis];
    if (channels != 1 && input.strides[product.channel_axis] != 1) return false;
    const bool is_unstaged = product.windows.empty() && factor_type_of(product, target) == product.input.type();
    const bool may_use_matrix = target.has_matrix_unit() && product.input.type() == Type::u8 && channels.constant();
    const int64_t steps = may_use_matrix ? matrix_steps(channels.typical()) : 1;
    const int64_t read_at_once = is_unstaged ? steps * group_of(product.input.type()) : 64;
    return input.is_roomy() || (product.groups == 1 && mod(channels, read_at_once) == 0);
}

ProductPlan plan_product(Graph &graph, const Product &product, const Shape &output, const Storage &input,
                         const std::optional<Storage> &weights, const Target &target, bool optimize_size,
                         KnobSetter &knob) {
    const Dim &outputs = output[product.channel_axis], &inputs = product.input.shape()[product.channel_axis];
    ProductPlan plan;
    ProductSpec &spec = plan.spec;
    Shape extents;
    std::tie(spec.pixels, extents) = pixel_axes(product, output, input);
    spec.lanes = target.lanes();
    spec.padding = product.padding;
    spec.factor_type = factor_type_of(product, target);
    spec.depth = inputs;
    plan.channels = round_up(outputs, int64_t(outputs.constant() ? 1 : 4) * spec.lanes);
    plan.channel = Dim::index(plan.channels);

    // Floats have no rows to interleave, and along one axis only the direct sum has a tile for them.
    if (product.groups > 1 && outputs == product.groups && inputs == product.groups &&
        (product.windows.size() == 2 || (product.windows.size() == 1 && !is_float(spec.factor_type)))) {
        spec.algorithm = Algorithm::depthwise;
    } else if (takes_winograd(product, output, target, optimize_size, knob)) {
        spec.algorithm = Algorithm::winograd;
        spec.factor_type = Type::s16;
        spec.pixels[0].is_padded = spec.pixels[1].is_padded = true;
    }
    spec.group = group_of(spec.factor_type);

    if (spec.algorithm == Algorithm::depthwise) {
        if (product.windows.size() == 1) {
            spec.pixels.insert(spec.pixels.begin(), {1, 0});
            extents.insert(extents.begin(), 1);
        }
        PixelAxis &down = spec.pixels[1];
        const int64_t taps = down.window.taps, slots = (taps + spec.group - 1) / spec.group * spec.group;
        spec.rows = taps + down.window.stride <= slots && down.window.dilation == 1 && extents[1] != 1 ? 2 : 1;
        down.is_padded = reaches_outside(down, round_up(extents[1], spec.rows), slots);
        spec.depth = 1;
    } else if (product.groups > 1) {
        plan_groups(plan, product.groups, inputs.typical() / product.groups, outputs.typical() / product.groups);
    } else if (spec.algorithm == Algorithm::direct && !product.windows.empty() && inputs.constant()) {
        const PixelAxis &across = spec.pixels[0];
        if (is_worth_joining(inputs.typical(), across.window.taps, target.has_matrix_unit() && spec.group == 4) &&
            across.window.dilation == 1 && across.input_stride == inputs && provably_at_most(0, across.window.pad)) {
            spec.row_pitch = inputs.typical();
            spec.depth = inputs * across.window.taps;
        }
    }
    if (spec.algorithm != Algorithm::depthwise) spec.depth = round_up(spec.depth, spec.group);
    if (target.has_matrix_unit() && spec.algorithm == Algorithm::direct && spec.factor_type == Type::u8 &&
        spec.depth.constant().value_or(0) > 0) {
        plan_matrix(plan, element_count(extents).typical(), input.is_roomy() && product.groups == 1, knob);
    }

    const bool has_pair_multiply = target.level >= CpuLevel::sse41 && target.level <= CpuLevel::avx512;
    const bool asks_for_words = knob.is_wanted("wide_weights");
    if (has_pair_multiply && spec.algorithm == Algorithm::direct && spec.factor_type == Type::s16 &&
        product.batch_axes == 0 && product.weights.is_constant() && knob("bytes", !asks_for_words, 0, 1) != 0) {
        const bool may_list = !optimize_size && element_count(extents).typical() >= 4;
        if (std::optional<ProductPlan> bytes = plan_safe_pairs(graph, product, plan, may_list, knob)) return *bytes;
    }

    // Widening weights as they are loaded costs less than fetching twice the bytes, if few pixels share them.
    const int64_t rows = element_count({extents.begin(), extents.end() - product.batch_axes}).typical();
    Type weight_type = spec.factor_type == Type::u8 ? Type::s8 : spec.factor_type;
    if (weight_type == Type::s16 && spec.algorithm != Algorithm::winograd &&
        knob("wide_weights", rows > 16, 0, !optimize_size) == 0) {
        weight_type = Type::s8;
    }
    if (weights) plan_unpacked(plan, product, *weights, rows, knob);
    const bool is_in_place = spec.weights_pitch != 0;
    plan.weights = is_in_place ? product.weights : pack_weights(graph, product, plan, weight_type);
    plan.bias = pack_bias(graph, product, plan);

    const std::vector<Dim> strides = is_in_place ? weights.value().strides : dense_strides(plan.weights.shape());
    for (int axis = 0; axis < product.batch_axes; axis++) {
        if (product.weights.shape()[axis] != 1)
            spec.pixels[spec.pixels.size() - 1 - axis].weights_stride = strides[axis];
    }
    return plan;
}

} // namespace quench
