// The geometry of convolutions and pools over [N, C, spatial...]: strides, dilations and padding.
#pragma once
#include "importer/lowering.h"

namespace quench {

/// The extents after N and C. Refuses a tensor that has none.
Shape spatial_extents(Tensor x);
std::vector<int> spatial_axes(Tensor x);

/// An attribute with `count` values from `least` up, each `fallback` if it is absent.
std::vector<int64_t> window_attribute(const OnnxNode &node, std::string_view name, size_t count, int64_t least,
                                      int64_t fallback);
/// The taps, strides and dilations of each axis, with no padding yet.
std::vector<Window> read_windows(const OnnxNode &node, const std::vector<int64_t> &kernel);
/// The distance from the first tap to the last, inclusive.
inline int64_t span_of(const Window &window) { return (window.taps - 1) * window.dilation + 1; }

enum class AutoPad : uint8_t { none, valid, same_upper, same_lower };
AutoPad read_auto_pad(const OnnxNode &node);

/// A window's way over an input. Indices named `at` are the output's, N and C included.
class Sliding {
public:
    enum class Kind : uint8_t { convolution, pool };
    Sliding(OnnxNode &node, Tensor input, const std::vector<int64_t> &kernel, Kind kind);
    /// Of a pool, whose kernel is an attribute.
    Sliding(OnnxNode &node, Tensor input) : Sliding(node, input, node.integers("kernel_shape"), Kind::pool) {}

    std::vector<Window> windows() const;
    Shape kernel() const;
    Shape output_shape(const Dim &channels) const;
    Shape output_shape() const { return output_shape(input_.shape()[1]); }

    /// The pools that give this one's sums or maxima if each is applied to the result of the one before: one for each
    /// axis where that saves work, and else only itself.
    std::vector<Sliding> passes() const;

    /// The indices of the input element under a tap, or of the nearest one if the tap lies outside.
    std::vector<Dim> source(const std::vector<Dim> &at, const std::vector<Dim> &tap) const;
    /// `value` if the tap lies inside the input, else `outside`.
    Formula if_inside(const std::vector<Dim> &at, const std::vector<Dim> &tap, const Formula &value,
                      const Formula &outside) const;
    /// For each output position, as float32 of shape [1, 1, spatial...] or []: how many taps lie inside the input
    /// or, if `with_pads`, inside it and its padding.
    Tensor tap_counts(Graph &graph, bool with_pads) const;
    /// Whether ceil_mode may take a tap of a dilated window beyond the padding.
    bool may_overhang_dilated() const;
    /// Whether there is no padding and the kernel is the whole input.
    Formula is_global() const;

private:
    struct Axis {
        Window window;
        Dim input, output, pad_after;
        bool leaves_start, leaves_end; ///< false if no tap can lie before, or after, the input

        Dim position(const Dim &at, const Dim &tap) const {
            return at * window.stride + tap * window.dilation - window.pad;
        }
    };

    Tensor input_;
    std::vector<Axis> axes_;
};

} // namespace quench
