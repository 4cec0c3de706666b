#include "compiler/kernels/kernel_list.h"

#include "compiler/kernels/generalize.h"
#include "compiler/kernels/loop_nest.h"
#include "compiler/kernels/signature.h"
#include "compiler/kernels/value_ranges.h"
#include "graph/error.h"
#include "graph/rewrite.h"

namespace quench {
namespace {

/// Lets an epilogue run over the padded channels. Loads that could not safely reach that far repeat the last channel.
Formula extend_channels(const Formula &formula, const Dim &channel, const ProductPlan &plan,
                        const std::vector<bool> &is_roomy) {
    if (!channel.atom()) return formula;
    const Dim last = channel.atom()->a - 1;
    const Formula guarded = rewrite(formula, [&](const Formula &part) {
        if (part->op != Op::load) return part;
        const std::optional<Dim> address = part->operands[0].dim();
        const std::optional<Dim> stride = address ? stride_along(*address, channel) : std::nullopt;
        const int64_t excess = (plan.channels - last - 1).constant().value_or(int64_t(4) * plan.spec.lanes);
        const bool is_safe =
            stride == Dim(1) && is_roomy[part->value.integer] && excess * size_of(part.type()) <= overread_bytes;
        return is_safe ? part : substitute(part, {channel}, {min(plan.channel, last)});
    });
    return substitute(guarded, {channel}, {plan.channel});
}

/// Folds the strides of one-tap windows into the input's, and then drops or merges the axes that have no window.
void simplify_pixels(KernelSpec &spec, ProductSpec &product) {
    const size_t kept = product.algorithm != ProductSpec::Algorithm::direct ? 2 : product.row_pitch != 0 ? 1 : 0;
    const auto is_plain = [&](size_t i) {
        const PixelAxis &axis = product.pixels[i];
        return i >= kept && axis.window.taps == 1 && axis.window.pad == 0 && !axis.is_padded;
    };
    for (size_t i = 0; i < product.pixels.size();) {
        PixelAxis &axis = product.pixels[i];
        const Axis &loop = spec.axes[i + 1];
        if (is_plain(i)) axis = {loop.extent, axis.input_stride * axis.window.stride, {}, false, axis.weights_stride};
        bool vanishes = is_plain(i) && !loop.index.atom() && product.pixels.size() > 1;
        if (!vanishes && i > 0 && is_plain(i) && is_plain(i - 1)) {
            PixelAxis &inner = product.pixels[i - 1];
            vanishes = axis.input_stride == inner.input_stride * inner.input_extent &&
                       axis.weights_stride == inner.weights_stride * inner.input_extent &&
                       merge_axes(spec.axes[i], loop, spec.formula);
            inner.input_extent = spec.axes[i].extent;
        }
        if (vanishes) {
            product.pixels.erase(product.pixels.begin() + int(i));
            spec.axes.erase(spec.axes.begin() + int(i) + 1);
        } else {
            i++;
        }
    }
}

} // namespace

int KernelList::add_operand(Draft &draft, Tensor tensor, const Storage &storage) {
    draft.spec.operands.push_back({tensor.type(), storage.readable(tensor.shape(), tensor.type())});
    draft.call.buffers.push_back(storage.location);
    draft.call.bytes_moved = draft.call.bytes_moved + element_count(tensor.shape()) * size_of(tensor.type());
    return int(draft.spec.operands.size()) - 1;
}

Formula KernelList::flatten(Draft &draft, const Formula &formula) {
    return rewrite(formula, [&](const Formula &part) {
        if (!part->tensor) return part;
        const Storage storage = storage_of_(Tensor(part->tensor));
        if (!draft.slots.contains(part->tensor))
            draft.slots[part->tensor] = add_operand(draft, Tensor(part->tensor), storage);
        // The part that depends on data goes first, and the rest stays a Dim.
        Formula varying = Dim(0);
        Dim regular = 0;
        for (size_t axis = 0; axis < storage.strides.size(); axis++) {
            if (const std::optional<Dim> index = part->operands[axis].dim())
                regular = regular + *index * storage.strides[axis];
            else
                varying = varying + part->operands[axis] * Formula(storage.strides[axis]);
        }
        return Formula(Operation{.op = Op::load,
                                 .type = part.type(),
                                 .operands = {varying + Formula(regular)},
                                 .value = {.integer = draft.slots[part->tensor]}});
    });
}

Formula KernelList::formula_of(Draft &draft, const Map &map) {
    const Tightened tightened = tighten_clamps(map, target_.vector_bytes < 64); // AVX-512 narrows without packing
    draft.spec.is_finite = tightened.is_finite;
    return flatten(draft, tightened.formula);
}

void KernelList::add_map(const Node &node, const Storage &output) {
    const Map &map = std::get<Map>(node.definition);
    Draft draft;
    draft.spec.formula = formula_of(draft, map);
    for (size_t axis = node.shape.size(); axis-- > 0;)
        draft.spec.axes.push_back({map.indices[axis], node.shape[axis], output.strides[axis]});
    simplify_loops(draft.spec.axes, draft.spec.formula);
    const auto operands =
        std::ranges::count_if(draft.slots, [](const auto &slot) { return !slot.first->is_lookup_table; });
    const std::string signature = map_signature(draft.spec, operands);
    KnobSetter knob(options_.choice_for(signature).knobs);
    finish(std::move(draft), node, output, signature, knob);
}

void KernelList::add_product(const Node &node, const ProductPlan &plan, const Storage &input, const Storage &output,
                             const Node &layer, KnobSetter &knob) {
    const Map &map = std::get<Map>(node.definition);
    const Product &product = product_of(node);
    Draft draft;
    add_operand(draft, product.input, input);
    add_operand(draft, plan.weights, storage_of_(plan.weights));
    add_operand(draft, plan.bias, storage_of_(plan.bias));
    ProductSpec &spec = draft.spec.product.emplace(plan.spec);
    spec.padding = flatten(draft, spec.padding);
    const Formula epilogue = formula_of(draft, map);
    std::vector<bool> is_roomy;
    is_roomy.reserve(draft.call.buffers.size());
    for (const Location &location : draft.call.buffers) is_roomy.push_back(Storage{location}.is_roomy());
    draft.spec.formula = extend_channels(epilogue, map.indices[product.channel_axis], plan, is_roomy);

    draft.spec.axes = {{plan.channel, plan.channels, 1}};
    for (int axis = int(node.shape.size()); axis-- > 0;) {
        if (axis != product.channel_axis)
            draft.spec.axes.push_back({map.indices[axis], node.shape[axis], output.strides[axis]});
    }
    if (spec.pixels.empty()) spec.pixels.push_back({1, 0});
    // A vector is one pixel, and the one axis of a depthwise layer is a column.
    if (spec.pixels.size() == draft.spec.axes.size())
        draft.spec.axes.insert(draft.spec.axes.begin() + 1, {0, 1, plan.channels});
    simplify_pixels(draft.spec, spec);
    const Shape &weights = product_of(layer).weights.shape();
    draft.call.multiply_adds =
        element_count(layer.shape) * element_count({weights.begin() + product.batch_axes + 1, weights.end()});
    finish(std::move(draft), node, output, product_signature(layer), knob);
}

void KernelList::finish(Draft draft, const Node &node, const Storage &output, const std::string &signature,
                        KnobSetter &knob) {
    Call &call = draft.call;
    call.scalars = generalize(draft.spec, target_);
    call.buffers.push_back(output.location);
    call.elements = element_count(node.shape);
    call.origins = node.origins;
    call.bytes_moved = call.bytes_moved + call.elements * size_of(node.type);

    // Autoschedulers put estimates in the place of parameters, and would take a clamp that is not strict for a
    // constant.
    if (options_.choice_for(signature).is_automatic()) draft.spec.is_finite = false;
    Kernel kernel{nullptr, options_.choice_for(signature), signature, text_of(draft.spec), draft.spec.symbols};
    if (kernel.choice.reads_knobs()) decide_schedule(draft.spec, target_, knob);
    kernel.choice.knobs = knob.decided;
    kernel.knob_ranges = knob.ranges;
    kernel.identity += text_of(kernel.choice);
    kernel.spec = std::make_shared<const KernelSpec>(std::move(draft.spec));

    const auto [entry, is_new] =
        by_identity_.try_emplace(signature + "\n" + kernel.identity, int(program_.kernels.size()));
    if (is_new) program_.kernels.push_back(std::move(kernel));
    call.action = Call::RunKernel{entry->second};
    program_.calls.push_back(std::move(call));
}

} // namespace quench
