// Resize and Upsample, one axis at a time. Coordinates are float32, which decides the ties of `nearest`.
#include "importer/operators/interpolation.h"
#include "importer/operators/operands.h"
#include "importer/operators/reductions.h"

#include <algorithm>
#include <cmath>

namespace quench {
namespace {

Formula real(const Dim &value) { return cast(Type::f32, value); }

struct ResizedAxis {
    int axis;
    Dim from, to;
    Formula scale;
    Formula length; ///< `from * scale`, of which `to` is the whole part
    Formula roi_start = {}, roi_end = {};
};

Dim scaled_extent(const Dim &extent, float scale) {
    if (!(scale > 0) || scale > float(max_elements))
        refuse("a scale is {}, expected a positive number below 2^31", scale);
    if (const auto fixed = extent.constant()) return int64_t(float(*fixed) * scale);
    for (int64_t denominator = 1; denominator <= 1024; denominator++) {
        const int64_t numerator = std::llround(double(scale) * double(denominator));
        if (float(double(numerator) / double(denominator)) == scale) return floor_div(extent * numerator, denominator);
    }
    refuse("the free extent {} is scaled by {}, expected a fraction with a denominator of at most 1024", extent.text(),
           scale);
}

bool has_elements(const OnnxNode &node, int i) {
    const Tensor x = node.optional_input(i);
    return x && element_count(x.shape()) != 0;
}

/// Replaces the sizes by those of the one scale that fits within them, or covers them.
void keep_aspect_ratio(std::vector<ResizedAxis> &axes, bool within) {
    std::vector<float> scales;
    for (const ResizedAxis &axis : axes) {
        const std::optional<double> scale = axis.scale.number();
        if (!scale) refuse("keep_aspect_ratio_policy needs fixed extents; fix {} with --dim", axis.from.text());
        scales.push_back(float(*scale));
    }
    const float scale = within ? std::ranges::min(scales) : std::ranges::max(scales);
    for (ResizedAxis &axis : axes) {
        axis.to = std::llround(scale * float(axis.from.typical()));
        axis.scale = literal(Type::f32, scale);
        axis.length = real(axis.from) * scale;
    }
}

std::vector<ResizedAxis> resized_axes(OnnxNode &node, bool is_legacy) {
    const Tensor x = node.input(0);
    const std::vector<int> axes =
        node.has("axes") ? resolve_axes(node.integers("axes"), x.rank()) : axis_range(0, x.rank());
    std::vector<ResizedAxis> result;
    const auto require_one_for_each_axis = [&](size_t count, std::string_view role) {
        if (count != axes.size()) refuse("there are {} {}, expected {}", count, role, axes.size());
    };
    if (has_elements(node, 3)) {
        if (has_elements(node, 2)) refuse("both scales and sizes are given, expected one of them");
        const Shape sizes = dims_argument(node, 3, "sizes");
        require_one_for_each_axis(sizes.size(), "sizes");
        require_valid_shape(node.graph(), sizes, "cannot resize to " + text_of(sizes));
        for (size_t i = 0; i < axes.size(); i++) {
            const Dim &from = x.shape()[axes[i]], &to = sizes[i];
            node.graph().require_at_most(min(to, 1), from, "cannot resize an empty axis");
            const int64_t factor = to.typical() / std::max<int64_t>(from.typical(), 1);
            result.push_back({axes[i], from, to, from * factor == to ? real(factor) : real(to) / real(from), real(to)});
        }
        const std::string policy =
            choice_attribute(node, "keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
        if (policy != "stretch") keep_aspect_ratio(result, policy == "not_larger");
        return result;
    }
    const std::vector<float> scales =
        node.has("scales") ? node.reals("scales") : node.constant_input(is_legacy ? 1 : 2, "scales").to<float>();
    require_one_for_each_axis(scales.size(), "scales");
    for (size_t i = 0; i < axes.size(); i++) {
        const Dim &from = x.shape()[axes[i]];
        result.push_back(
            {axes[i], from, scaled_extent(from, scales[i]), literal(Type::f32, scales[i]), real(from) * scales[i]});
    }
    return result;
}

class Resizer {
public:
    explicit Resizer(OnnxNode &node)
        : node_(node), graph_(node.graph()), is_legacy_(node.op_type() == "Upsample" || node.opset() < 11),
          mode_(choice_attribute(node, "mode", {"nearest", "linear", "cubic"})),
          transform_(is_legacy_ ? "asymmetric"
                                : choice_attribute(node, "coordinate_transformation_mode",
                                                   {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                                    "align_corners", "asymmetric", "tf_half_pixel_for_nn",
                                                    "tf_crop_and_resize"})) {}

    Tensor result() const {
        const Tensor x = node_.input(0);
        if (x.type() == Type::boolean && mode_ != "nearest") refuse("mode is {}, expected nearest for bool", mode_);
        const std::vector<ResizedAxis> axes = changing_axes();
        Shape shape = x.shape();
        for (const ResizedAxis &axis : axes) shape[axis.axis] = axis.to;
        require_valid_shape(graph_, shape, "cannot resize to " + text_of(shape));

        Tensor y = x;
        if (mode_ == "nearest") {
            for (const ResizedAxis &axis : axes) y = nearest(y, axis);
        } else if (!axes.empty()) {
            y = converted(graph_, y,
                          x.type() == Type::f64 || (is_integer(x.type()) && size_of(x.type()) > 2) ? Type::f64
                                                                                                   : Type::f32);
            for (const ResizedAxis &axis : in_cheapest_order(axes)) y = interpolated(y, axis);
            y = elementwise(graph_, y, [&](const Formula &value) {
                return cast(x.type(), is_float(x.type()) ? value : apply(Op::round, {value}));
            });
        }
        return crops() ? extrapolated(y, axes) : y;
    }

private:
    bool crops() const { return transform_ == "tf_crop_and_resize"; }

    std::vector<ResizedAxis> changing_axes() const {
        std::vector<ResizedAxis> axes = resized_axes(node_, is_legacy_);
        if (!crops()) {
            std::erase_if(axes,
                          [](const ResizedAxis &axis) { return axis.from == axis.to && axis.scale.number() == 1; });
            return axes;
        }
        const Tensor roi = converted(graph_, node_.input(1), Type::f32);
        const auto count = int64_t(axes.size());
        require_same_shape(graph_, roi.shape(), {2 * count}, "roi");
        for (int64_t i = 0; i < count; i++) {
            axes[i].roi_start = roi(Shape{i});
            axes[i].roi_end = roi(Shape{count + i});
        }
        return axes;
    }

    /// Along the last axis each element is gathered, so that step comes when there are the fewest rows.
    static std::vector<ResizedAxis> in_cheapest_order(std::vector<ResizedAxis> axes) {
        std::ranges::sort(axes, {}, [](const ResizedAxis &axis) {
            const bool grows = axis.to.typical() > axis.from.typical();
            return std::pair(grows, grows ? -axis.axis : axis.axis);
        });
        return axes;
    }

    /// Where in the input an output position lies.
    Formula coordinate(const ResizedAxis &axis, const Dim &position) const {
        const Formula x = real(position), last = real(axis.from - 1), several = Formula(axis.to) > 1;
        if (transform_ == "asymmetric") return x / axis.scale;
        if (transform_ == "tf_half_pixel_for_nn") return (x + 0.5) / axis.scale;
        if (transform_ == "align_corners") return select(several, x * last / real(axis.to - 1), zero_like(x));
        if (crops()) {
            const Formula along =
                axis.roi_start * last + x * (axis.roi_end - axis.roi_start) * last / real(axis.to - 1);
            return select(several, along, 0.5 * (axis.roi_start + axis.roi_end) * last);
        }
        Formula centred = (x + 0.5) / axis.scale - 0.5;
        if (transform_ == "pytorch_half_pixel") return select(several, centred, zero_like(x));
        if (transform_ == "half_pixel") return centred;
        return real(axis.from) / 2 * (1 - real(axis.to) / axis.length) + centred;
    }

    static Formula inside(const ResizedAxis &axis, const Formula &position) {
        return clamp(cast(Type::s32, position), 0, cast(Type::s32, axis.from - 1));
    }

    Tensor nearest(Tensor x, const ResizedAxis &axis) const {
        const double scale = axis.scale.number().value_or(0);
        std::string rounding =
            choice_attribute(node_, "nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"});
        if (is_legacy_) rounding = scale < 1 ? "ceil" : "floor";
        const Shape shape = with_axis(x.shape(), axis.axis, axis.to);

        const bool repeats = rounding == "floor" ? transform_ == "asymmetric" || transform_ == "tf_half_pixel_for_nn"
                                                 : rounding != "ceil" && transform_.ends_with("half_pixel");
        if (repeats && scale >= 1 && scale == std::floor(scale)) {
            return graph_.map(shape, [&](const std::vector<Dim> &at) {
                return x(with_axis(at, axis.axis, floor_div(at[axis.axis], int64_t(scale))));
            });
        }
        const Tensor sources = graph_.map({axis.to}, [&](const std::vector<Dim> &at) {
            const Formula source = coordinate(axis, at[0]), below = floor_of(source), fraction = source - below;
            if (rounding == "floor") return inside(axis, below);
            if (rounding == "ceil") return inside(axis, ceil_of(source));
            return inside(axis,
                          select(rounding == "round_prefer_ceil" ? fraction < 0.5 : fraction <= 0.5, below, below + 1));
        });
        return graph_.map(shape, [&](const std::vector<Dim> &at) {
            return element_along(x, at, axis.axis, sources(Shape{at[axis.axis]}));
        });
    }

    /// Antialiasing widens the kernel by the inverse of this.
    float sharpness(const ResizedAxis &axis) const {
        if (node_.integer("antialias", 0) == 0) return 1;
        const std::optional<double> scale = axis.scale.number();
        if (!scale) refuse("antialias needs a constant scale; fix {} with --dim", axis.from.text());
        return *scale > 0 && *scale < 1 ? float(*scale) : 1;
    }

    Tensor interpolated(Tensor x, const ResizedAxis &axis) const {
        const Shape shape = with_axis(x.shape(), axis.axis, axis.to);
        if (axis.to == 0) return filled(graph_, shape, literal(x.type(), 0));
        const float narrowing = sharpness(axis);
        const auto reach = int64_t(std::ceil((mode_ == "cubic" ? 2 : 1) / narrowing));
        const bool excludes = node_.integer("exclude_outside", 0) != 0;
        const auto sample = [&](const std::vector<Dim> &at) {
            return floor_of(coordinate(axis, at[1])) + real(at[0] + 1 - reach);
        };
        const Shape taps = {2 * reach, axis.to};
        const Tensor sources = graph_.map(taps, [&](const std::vector<Dim> &at) { return inside(axis, sample(at)); });
        Tensor weights = graph_.map(taps, [&](const std::vector<Dim> &at) {
            const Formula position = sample(at), distance = (position - coordinate(axis, at[1])) * narrowing;
            const Formula weight = mode_ == "cubic" ? cubic_weight(distance, node_.real("cubic_coeff_a", -0.75F))
                                                    : linear_weight(distance);
            return excludes ? select((position >= 0) & (position < real(axis.from)), weight, zero_like(weight))
                            : weight;
        });
        if (excludes || narrowing < 1) {
            weights = elementwise(graph_, {weights, reduced(graph_, Op::sum, weights, {0})},
                                  [](const std::vector<Formula> &w) { return w[0] / w[1]; });
        }
        return graph_.map(shape, [&](const std::vector<Dim> &at) {
            return sum_of_terms(2 * reach, [&](const Dim &tap) {
                const Shape entry = {tap, at[axis.axis]};
                return element_along(x, at, axis.axis, sources(entry)) * cast(x.type(), weights(entry));
            });
        });
    }

    Tensor extrapolated(Tensor y, const std::vector<ResizedAxis> &axes) const {
        const Formula fill = cast(y.type(), literal(Type::f32, node_.real("extrapolation_value", 0)));
        return graph_.map(y.shape(), [&](const std::vector<Dim> &at) {
            Formula value = y(at);
            for (const ResizedAxis &axis : axes) {
                const Formula source = coordinate(axis, at[axis.axis]);
                value = select((source < 0) | (source > real(axis.from - 1)), fill, value);
            }
            return value;
        });
    }

    OnnxNode &node_;
    Graph &graph_;
    bool is_legacy_;
    std::string mode_, transform_;
};

void lower_resize(OnnxNode &node) { node.set_output(0, Resizer(node).result()); }

const OperatorFamily
    family("Resizing",
           {
               {"Resize", lower_resize,
                "Constant scales, or sizes that follow from shapes. Interpolated integers round to nearest"},
               {"Upsample", lower_resize, "As Resize"},
           });

} // namespace
} // namespace quench
