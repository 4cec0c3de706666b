#include "compiler/kernels/winograd_forms.h"

#include "generators/winograd.h"
#include "graph/rewrite.h"
#include "schedules/rule_terms.h"

#include <cmath>
#include <ranges>

namespace quench {
namespace {

bool sums_suit_winograd(const Array &weights) {
    const std::span<const int8_t> all = weights.as<int8_t>();
    const size_t length = all.size() / weights.shape[0];
    for (size_t first = 0; first < all.size(); first += length) {
        int64_t positive = 0, negative = 0;
        for (const int8_t weight : all.subspan(first, length)) (weight > 0 ? positive : negative) += std::abs(weight);
        if (255 * std::max(positive, negative) >= winograd_sum_limit) return false;
    }
    return true;
}

/// Whether it is an integer convolution with 3 taps or more along one of the last two axes.
bool has_enough_taps(const Product &product) {
    const auto is_long = [](const Window &window) { return window.taps >= 3; };
    return product.input.type() == Type::u8 &&
           std::ranges::any_of(product.windows | std::views::reverse | std::views::take(2), is_long);
}

/// Of a shape that may be far past the limit.
double typical_count(const Shape &shape) {
    double count = 1;
    for (const Dim &extent : shape) count *= double(extent.typical());
    return count;
}

/// One axis of a window, as a plain one of 1, 3 or 4 taps.
class PlainAxis {
public:
    PlainAxis(Window window, int64_t taps, const Dim &inputs, const Dim &outputs)
        : window_(std::move(window)), taps_(taps), outputs_(outputs) {
        // Padding as wide as the dilation serves both the run of pixels before it and the one after.
        const int64_t dilation = window_.dilation;
        const bool shares_padding = window_.taps == 3 && taps == 3 && provably_at_most(dilation, window_.pad) &&
                                    provably_at_most(inputs + window_.pad, outputs + dilation);
        gap_ = shares_padding ? 1 : taps - 1;
        period_ = ceil_div(outputs, dilation) + gap_;
    }

    /// The multiplies for each result along this axis, or infinity.
    double cost() const {
        const WinogradAxis axis(taps_);
        return moves_pixels() && window_.stride > 1 ? INFINITY : double(pieces() * axis.points) / axis.tile;
    }
    int64_t taps() const { return taps_; }
    /// How many times the channels grow.
    int64_t pieces() const {
        return std::min(window_.taps, window_.stride * ceil_of(window_.taps, taps_ * window_.stride));
    }
    Dim outputs() const { return moves_pixels() ? period_ * window_.dilation - gap_ : outputs_; }
    Dim inputs() const { return outputs() + taps_ - 1; }

    /// These three give the original position for a new one. It may lie outside.
    Dim tap(const Dim &piece, const Dim &at) const {
        return (floor_div(piece, window_.stride) * taps_ + at) * window_.stride + mod(piece, window_.stride);
    }
    Dim input(const Dim &piece, const Dim &at) const {
        const Dim start = tap(piece, 0) * window_.dilation - window_.pad;
        if (!moves_pixels()) return start + at * window_.stride;
        // With shared padding, the last pixel begins a run that does not exist, and must be padding too.
        return start + output(at) - floor_div(at, period_ * window_.dilation) * window_.dilation;
    }
    Dim output(const Dim &at) const {
        return moves_pixels() ? mod(at, period_) * window_.dilation + floor_div(at, period_) : at;
    }

    /// The inverse of output().
    Dim place_of(const Dim &at) const {
        return moves_pixels() ? mod(at, window_.dilation) * period_ + floor_div(at, window_.dilation) : at;
    }

private:
    bool moves_pixels() const { return window_.dilation > 1 && taps_ > 1; }

    Window window_;
    int64_t taps_, gap_;
    Dim outputs_, period_;
};

/// The original channel for a new one, and its piece along each axis. A group has `inputs` channels for each piece.
std::pair<Dim, Shape> split_channel(const Dim &channel, const Dim &inputs, const std::vector<PlainAxis> &axes) {
    Dim rest = floor_div(channel, inputs);
    Shape pieces(axes.size());
    for (size_t i = axes.size(); i-- > 0;) {
        pieces[i] = mod(rest, axes[i].pieces());
        rest = floor_div(rest, axes[i].pieces());
    }
    return {rest * inputs + mod(channel, inputs), pieces};
}

/// Winograd takes two axes, so the first of a volume's three is left with one tap, and dropped.
std::vector<PlainAxis> plain_axes(const Product &product, const Shape &output) {
    const size_t count = product.windows.size(), first = output.size() - count;
    std::vector<PlainAxis> axes;
    for (size_t i = 0; i < count; i++) {
        const auto with = [&](int64_t taps) {
            return PlainAxis(product.windows[i], taps, product.input.shape()[first + i], output[first + i]);
        };
        axes.push_back(i + 2 < count ? with(1) : std::ranges::min({with(1), with(3), with(4)}, {}, &PlainAxis::cost));
    }
    return axes;
}

Tensor plain_weights(Graph &graph, Tensor weights, const std::vector<PlainAxis> &axes) {
    const Shape &shape = weights.shape();
    Shape plain = {shape[0], shape[1]};
    for (const PlainAxis &axis : axes) {
        plain[1] = plain[1] * axis.pieces();
        plain.emplace_back(axis.taps());
    }
    if (axes.size() == 3) plain.erase(plain.begin() + 2);
    return graph.map(plain, [&](std::vector<Dim> at) {
        const auto [channel, piece] = split_channel(at[1], shape[1], axes);
        at[1] = channel;
        if (axes.size() == 3) at.insert(at.begin() + 2, 0);
        for (size_t i = 0; i < axes.size(); i++) at[2 + i] = axes[i].tap(piece[i], at[2 + i]);
        return element_or_padding(weights, at);
    });
}

} // namespace

bool takes_winograd(const Product &product, const Shape &output, const Target &target, bool optimize_size,
                    KnobSetter &knob) {
    if (!has_enough_taps(product)) return false;
    const bool is_allowed = allows_winograd(product) && !optimize_size;
    const bool pays = is_allowed && winograd_pays(target, product, output);
    return knob("winograd", pays, 0, is_allowed) != 0 &&
           knob("winograd", pays, 0, sums_suit_winograd(product.weights.value())) != 0;
}

std::optional<OtherForm> with_plain_window(Graph &graph, const Node &layer,
                                           const std::function<Tensor()> &channels_last, const Target &target,
                                           KnobSetter &knob) {
    const Map &map = std::get<Map>(layer.definition);
    const Product &original = product_of(layer);
    if (!has_enough_taps(original) || allows_winograd(original) || !original.weights.is_constant()) return {};
    const Shape &weights = original.weights.shape();
    if (original.groups > 1 && mod(weights[0], original.groups * target.lanes()) != 0) return {};

    const std::vector<PlainAxis> axes = plain_axes(original, layer.shape);
    const size_t count = axes.size(), first = layer.shape.size() - count;
    Product product = original;
    product.windows.clear();
    Shape shape = layer.shape, input = original.input.shape();
    for (size_t i = 0; i < count; i++) {
        input[original.channel_axis] = input[original.channel_axis] * axes[i].pieces();
        input[first + i] = axes[i].inputs();
        shape[first + i] = axes[i].outputs();
        if (i + 2 >= count) product.windows.push_back({.taps = axes[i].taps()});
    }
    product.weights = plain_weights(graph, original.weights, axes);
    if (!allows_winograd(product)) return {};
    const double results = typical_count(shape), copied = typical_count(input);
    const double share =
        typical_count(layer.shape) * typical_count(weights) / (results * typical_count(product.weights.shape()));
    // The copy must not multiply the workspace, unless that is small anyway.
    const double room =
        std::max(3 * (typical_count(original.input.shape()) + typical_count(layer.shape)), 4096.0 * kib);
    const bool pays = knob.wanted_or("winograd", 1) != 0 && copied <= room &&
                      winograd_pays(target, product, shape, share) && sums_suit_winograd(original.weights.value());
    const bool fits = std::max(copied, results) <= max_elements; // each run checks free sizes
    if (knob("plain_window", pays, 0, fits) == 0) return {};

    const bool copies_pixels = original.input.shape()[original.channel_axis].typical() >= 8;
    const Tensor source = copies_pixels ? channels_last() : original.input;
    graph.origins = layer.origins;
    product.input = graph.map(input, [&](std::vector<Dim> at) {
        const auto [channel, piece] = split_channel(at[original.channel_axis], weights[1], axes);
        at[original.channel_axis] = channel;
        for (size_t i = 0; i < count; i++) at[first + i] = axes[i].input(piece[i], at[first + i]);
        return element_or_padding(source, at, original.padding);
    });
    const Tensor plain = graph.product(shape, product, [&](const Formula &, std::vector<Dim> at) {
        for (size_t i = 0; i < count; i++)
            at[first + i] = min(axes[i].output(at[first + i]), layer.shape[first + i] - 1);
        return map.element_at(at);
    });
    const Tensor copy_by_pixels = copies_pixels ? product.input : Tensor();
    if (shape == layer.shape) return OtherForm{plain, plain, copy_by_pixels};
    const Tensor result = graph.map(layer.shape, [&](std::vector<Dim> at) {
        for (size_t i = 0; i < count; i++) at[first + i] = axes[i].place_of(at[first + i]);
        return plain(at);
    });
    return OtherForm{plain, result, copy_by_pixels, true};
}

} // namespace quench
