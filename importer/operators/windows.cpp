#include "importer/operators/windows.h"

#include "importer/operators/operands.h"
#include "importer/operators/shapes.h"

#include <fmt/ranges.h>

#include <algorithm>

namespace quench {
namespace {

void check_values(const std::vector<int64_t> &values, std::string_view name, size_t count, int64_t least) {
    if (values.size() != count) refuse("{} has {} values, expected {}", name, values.size(), count);
    if (std::ranges::any_of(values, [&](int64_t value) { return value < least || value > max_elements; })) {
        refuse("{} is {}, expected values from {} to {}", name, values, least, max_elements);
    }
}

/// The padding before the input, out of `total`. That is negative only if the stride exceeds the window.
Dim same_padding(const Dim &total, const Window &window, AutoPad mode, Sliding::Kind kind) {
    Dim twice = total + (mode == AutoPad::same_lower ? 1 : 0);
    if (window.stride <= span_of(window)) return floor_div(twice, 2);
    if (kind == Sliding::Kind::convolution) twice = twice + min(max(-total, 0), 1);
    return floor_div(max(twice, 0), 2) - floor_div(max(-twice, 0), 2);
}

} // namespace

Shape spatial_extents(Tensor x) {
    if (x.rank() < 3) refuse("the input has shape {}, expected [N, C] and spatial axes", text_of(x.shape()));
    return {x.shape().begin() + 2, x.shape().end()};
}

std::vector<int> spatial_axes(Tensor x) { return axis_range(2, 2 + int(spatial_extents(x).size())); }

std::vector<int64_t> window_attribute(const OnnxNode &node, std::string_view name, size_t count, int64_t least,
                                      int64_t fallback) {
    std::vector<int64_t> values = node.integers(name, std::vector<int64_t>{});
    if (values.empty()) values.assign(count, fallback);
    check_values(values, name, count, least);
    return values;
}

std::vector<Window> read_windows(const OnnxNode &node, const std::vector<int64_t> &kernel) {
    check_values(kernel, "the kernel's shape", kernel.size(), 1);
    const std::vector<int64_t> strides = window_attribute(node, "strides", kernel.size(), 1, 1);
    const std::vector<int64_t> dilations = window_attribute(node, "dilations", kernel.size(), 1, 1);
    std::vector<Window> windows(kernel.size());
    for (size_t i = 0; i < kernel.size(); i++) windows[i] = {kernel[i], strides[i], dilations[i]};
    return windows;
}

AutoPad read_auto_pad(const OnnxNode &node) {
    if (node.text("auto_pad", "").empty()) return AutoPad::none;
    const std::string mode = choice_attribute(node, "auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"});
    if (mode == "VALID") return AutoPad::valid;
    if (mode == "SAME_UPPER") return AutoPad::same_upper;
    return mode == "SAME_LOWER" ? AutoPad::same_lower : AutoPad::none;
}

Sliding::Sliding(OnnxNode &node, Tensor input, const std::vector<int64_t> &kernel, Kind kind) : input_(input) {
    const Shape extents = spatial_extents(input);
    const size_t count = extents.size();
    check_values(kernel, "the kernel's shape", count, 1);
    const AutoPad mode = read_auto_pad(node);
    const std::vector<int64_t> pads =
        mode == AutoPad::none ? window_attribute(node, "pads", 2 * count, 0, 0) : std::vector<int64_t>(2 * count);
    const bool ceil_mode = kind == Kind::pool && node.integer("ceil_mode", 0) != 0;

    for (const Window &window : read_windows(node, kernel)) {
        const size_t i = axes_.size();
        const int64_t span = span_of(window);
        if (span > max_elements) refuse("a window spans {} elements, the limit is {}", span, max_elements);
        Axis axis{window, extents[i]};
        if (mode == AutoPad::same_upper || mode == AutoPad::same_lower) {
            axis.output = ceil_div(axis.input, window.stride);
            const Dim total = (axis.output - 1) * window.stride + span - axis.input;
            axis.window.pad = same_padding(total, window, mode, kind);
            axis.pad_after = total - axis.window.pad;
        } else {
            if (kind == Kind::pool && std::max(pads[i], pads[count + i]) >= span) {
                refuse("pads is {}, expected values below the window's size of {}", pads, span);
            }
            axis.window.pad = pads[i];
            axis.pad_after = pads[count + i];
            // Rounding up may add a window, but not one that would start past the input.
            const int64_t reach = ceil_mode ? std::min(pads[count + i] + window.stride - 1, span - 1) : pads[count + i];
            const Dim padded = axis.input + pads[i] + reach;
            node.graph().require_at_most(span, padded,
                                         fmt::format("a window of {} does not fit axis {} of an input of shape {}",
                                                     span, i + 2, text_of(input.shape())));
            axis.output = floor_div(padded - span, window.stride) + 1;
        }
        axis.leaves_start = !provably_at_most(axis.window.pad, 0);
        axis.leaves_end = (ceil_mode || !provably_at_most(axis.pad_after, 0)) &&
                          !provably_at_most(axis.position(axis.output - 1, window.taps - 1), axis.input - 1);
        axes_.push_back(axis);
    }
}

std::vector<Window> Sliding::windows() const {
    std::vector<Window> windows;
    std::ranges::transform(axes_, std::back_inserter(windows), &Axis::window);
    return windows;
}

Shape Sliding::kernel() const {
    Shape kernel;
    for (const Axis &axis : axes_) kernel.emplace_back(axis.window.taps);
    return kernel;
}

Shape Sliding::output_shape(const Dim &channels) const {
    Shape shape = {input_.shape()[0], channels};
    std::ranges::transform(axes_, std::back_inserter(shape), &Axis::output);
    return shape;
}

std::vector<Sliding> Sliding::passes() const {
    // Loads for each result. Storing one between the passes counts as three.
    double together = 1, apart = 0;
    for (const Axis &axis : axes_) {
        together *= double(axis.window.taps);
        apart = apart * double(axis.window.stride) + double(axis.window.taps) + 3;
    }
    // An input lies in planes, where only a pass along the rows has to shuffle at their ends.
    const Axis &last = axes_.back();
    const bool shuffles = std::holds_alternative<Input>(input_->definition) && (last.leaves_start || last.leaves_end);
    if (together * (shuffles ? 3 : 1) <= 1.5 * (apart - 3) || axes_.size() == 1) return {*this};
    std::vector<Sliding> passes;
    for (size_t along = 0; along < axes_.size(); along++) {
        Sliding &pass = passes.emplace_back(*this);
        for (size_t i = 0; i < axes_.size(); i++) {
            const Dim &extent = i < along ? axes_[i].output : axes_[i].input;
            if (i != along) pass.axes_[i] = {{}, extent, extent, 0, false, false};
        }
    }
    return passes;
}

std::vector<Dim> Sliding::source(const std::vector<Dim> &at, const std::vector<Dim> &tap) const {
    std::vector<Dim> indices = {at[0], at[1]};
    for (size_t i = 0; i < axes_.size(); i++) {
        Dim position = axes_[i].position(at[i + 2], tap[i]);
        if (axes_[i].leaves_start) position = max(position, 0);
        indices.push_back(axes_[i].leaves_end ? min(position, axes_[i].input - 1) : position);
    }
    return indices;
}

Formula Sliding::if_inside(const std::vector<Dim> &at, const std::vector<Dim> &tap, const Formula &value,
                           const Formula &outside) const {
    Formula inside;
    const auto also = [&](const Formula &condition) { inside = inside ? inside & condition : condition; };
    for (size_t i = 0; i < axes_.size(); i++) {
        const Formula position = axes_[i].position(at[i + 2], tap[i]);
        if (axes_[i].leaves_start) also(position >= 0);
        if (axes_[i].leaves_end) also(position < axes_[i].input);
    }
    return inside ? select(inside, value, outside) : value;
}

Tensor Sliding::tap_counts(Graph &graph, bool with_pads) const {
    if (std::ranges::none_of(axes_, [](const Axis &axis) { return axis.leaves_start || axis.leaves_end; })) {
        return filled(graph, {}, cast(Type::f32, element_count(kernel())));
    }
    Shape shape = output_shape(1);
    shape[0] = 1;
    return graph.map(shape, [&](const std::vector<Dim> &at) {
        Formula count = literal(Type::s32, 1);
        for (size_t i = 0; i < axes_.size(); i++) {
            const Axis &axis = axes_[i];
            const Dim start = axis.position(at[i + 2], 0), end = axis.input + (with_pads ? axis.pad_after : 0);
            const Dim first_tap = with_pads ? 0 : ceil_div(max(-start, 0), axis.window.dilation);
            const Dim end_tap = min(ceil_div(end - start, axis.window.dilation), axis.window.taps);
            count = count * cast(Type::s32, end_tap - first_tap);
        }
        return cast(Type::f32, count);
    });
}

bool Sliding::may_overhang_dilated() const {
    const auto is_dilated = [](const Axis &axis) { return span_of(axis.window) > axis.window.taps; };
    const auto may_overhang = [](const Axis &axis) {
        return !provably_at_most(axis.position(axis.output - 1, axis.window.taps - 1), axis.input + axis.pad_after - 1);
    };
    return std::ranges::any_of(axes_, is_dilated) && std::ranges::any_of(axes_, may_overhang);
}

Formula Sliding::is_global() const {
    Formula global = literal(Type::boolean, true);
    for (const Axis &axis : axes_) {
        const Window &window = axis.window;
        for (const Dim &excess : {window.pad, axis.pad_after, axis.input - window.taps, axis.input - span_of(window)}) {
            if (excess.lower_bound() > 0 || excess.upper_bound() < 0) return literal(Type::boolean, false);
            global = global & equal(Formula(excess), 0);
        }
    }
    return global;
}

} // namespace quench
