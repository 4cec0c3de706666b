#include "compiler/kernels/winograd_forms.h"

#include "generators/winograd.h"
#include "graph/rewrite.h"
#include "schedules/rule_terms.h"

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

/// Whether it is an integer convolution with at least 3 taps along each of the last two axes.
bool has_room_for_3x3(const Product &product) {
    const std::vector<Window> &windows = product.windows;
    return product.input.type() == Type::u8 && windows.size() >= 2 &&
           std::min(windows.end()[-2].taps, windows.back().taps) >= 3;
}

/// One axis of a window, as a plain one of `taps`: 3, or 1 for the slices of a volume.
class PlainAxis {
public:
    PlainAxis(Window window, int64_t taps, const Dim &inputs, const Dim &outputs)
        : window_(std::move(window)), taps_(taps), outputs_(outputs) {
        // Padding as wide as the dilation serves both the run of pixels before it and the one after.
        const int64_t dilation = window_.dilation;
        const bool shares_padding =
            provably_at_most(dilation, window_.pad) && provably_at_most(inputs + window_.pad, outputs + dilation);
        gap_ = shares_padding ? 1 : 2;
        period_ = ceil_div(outputs, dilation) + gap_;
    }

    bool is_possible() const { return !moves_pixels() || (window_.taps == 3 && window_.stride == 1); }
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
        if (!moves_pixels()) return at * window_.stride + tap(piece, 0) * window_.dilation - window_.pad;
        // With shared padding, the last pixel begins a run that does not exist, and must be padding too.
        return output(at) - window_.pad - floor_div(at, period_ * window_.dilation) * window_.dilation;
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

Tensor plain_weights(Graph &graph, Tensor weights, const std::vector<PlainAxis> &axes, int64_t pieces) {
    const Shape &shape = weights.shape();
    return graph.map({shape[0], shape[1] * pieces, 3, 3}, [&](std::vector<Dim> at) {
        const auto [channel, piece] = split_channel(at[1], shape[1], axes);
        at[1] = channel;
        at.insert(at.begin() + 2, axes.size() - 2, 0);
        for (size_t i = 0; i < axes.size(); i++) at[2 + i] = axes[i].tap(piece[i], at[2 + i]);
        return element_or_padding(weights, at);
    });
}

} // namespace

bool takes_winograd(const Product &product, const Shape &output, const Target &target, bool optimize_size,
                    KnobSetter &knob) {
    if (!has_room_for_3x3(product)) return false;
    const bool is_allowed = allows_winograd(product) && !optimize_size;
    const bool pays = is_allowed && winograd_pays(target, product, output.back().typical(), output.end()[-2].typical());
    return knob("winograd", pays, 0, is_allowed) != 0 &&
           knob("winograd", pays, 0, sums_suit_winograd(product.weights.value())) != 0;
}

std::optional<OtherForm> with_plain_window(Graph &graph, const Node &layer, Tensor source, const Target &target,
                                           KnobSetter &knob) {
    const Map &map = std::get<Map>(layer.definition);
    const Product &original = map.product.value();
    if (!has_room_for_3x3(original) || allows_winograd(original) || !original.weights.is_constant()) return {};
    const Shape &weights = original.weights.shape();
    if (original.groups > 1 && mod(weights[0], original.groups * target.lanes()) != 0) return {};

    const size_t count = original.windows.size(), first = layer.shape.size() - count;
    Shape shape = layer.shape, input = source.shape();
    std::vector<PlainAxis> axes;
    int64_t pieces = 1;
    for (size_t i = 0; i < count; i++) {
        axes.emplace_back(original.windows[i], i + 2 < count ? 1 : 3, input[first + i], shape[first + i]);
        input[first + i] = axes[i].inputs();
        shape[first + i] = axes[i].outputs();
        pieces *= axes[i].pieces();
    }
    input[original.channel_axis] = input[original.channel_axis] * pieces;
    // If more than half of the new weights are 0, too few multiplies are saved.
    const double real_share =
        double(element_count({weights.begin() + 2, weights.end()}).typical()) / double(9 * pieces);
    if (real_share < 0.5 || !std::ranges::all_of(axes, &PlainAxis::is_possible)) return {};

    Product product = original;
    product.windows = {{.taps = 3}, {.taps = 3}};
    product.weights = plain_weights(graph, original.weights, axes, pieces);
    const int64_t results = element_count(shape).typical();
    const double share = real_share * double(element_count(layer.shape).typical()) / double(results);
    const bool fits = std::max(element_count(input).typical(), results) <= max_elements; // each run checks free sizes
    const bool pays = knob.wanted_or("winograd", 1) != 0 &&
                      winograd_pays(target, product, shape.back().typical(), shape.end()[-2].typical(), share) &&
                      sums_suit_winograd(original.weights.value());
    if (knob("as_3x3", pays, 0, fits) == 0) return {};

    product.input = graph.map(input, [&](std::vector<Dim> at) {
        const auto [channel, piece] = split_channel(at[original.channel_axis], weights[1], axes);
        at[original.channel_axis] = channel;
        for (size_t i = 0; i < count; i++) at[first + i] = axes[i].input(piece[i], at[first + i]);
        return element_or_padding(source, at, original.padding);
    });
    const Tensor plain = graph.product(shape, product, [&](const Formula &, std::vector<Dim> at) {
        for (size_t i = 0; i < count; i++)
            at[first + i] = min(axes[i].output(at[first + i]), layer.shape[first + i] - 1);
        return substitute(map.formula, map.indices, {at.begin(), at.end()});
    });
    if (shape == layer.shape) return OtherForm{plain, plain};
    const Tensor result = graph.map(layer.shape, [&](std::vector<Dim> at) {
        for (size_t i = 0; i < count; i++) at[first + i] = axes[i].place_of(at[first + i]);
        return plain(at);
    });
    return OtherForm{plain, result};
}

} // namespace quench
