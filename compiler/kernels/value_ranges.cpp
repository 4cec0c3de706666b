#include "compiler/kernels/value_ranges.h"

#include "graph/rewrite.h"

#include <algorithm>
#include <cmath>
#include <unordered_map>

namespace quench {
namespace {

constexpr double largest_small = 1 << 22; // for Op::round_small
constexpr int64_t largest_scanned_constant = 1 << 16;

/// A float that may be NaN has infinite ends.
struct Interval {
    double low = -INFINITY, high = INFINITY;

    bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
    bool is_within(const Interval &other) const { return low >= other.low && high <= other.high; }
    double size() const { return std::max(-low, high); }
};

Interval range_of(Type type) {
    if (is_float(type) || size_of(type) > 4) return {};
    return {lowest(type).number().value(), highest(type).number().value()};
}

Interval range_of(Tensor tensor) {
    const bool is_scanned = tensor.is_constant() && element_count(tensor.shape()).typical() <= largest_scanned_constant;
    if (!is_scanned || size_of(tensor.type()) > 4 || tensor.value().size() == 0) return range_of(tensor.type());
    return with_storage_type(tensor.type(), [&]<typename T>(T) {
        Interval range{INFINITY, -INFINITY};
        for (const T element : tensor.value().as<T>()) {
            if (!std::isfinite(double(element))) return Interval{};
            range = {std::min(range.low, double(element)), std::max(range.high, double(element))};
        }
        return range;
    });
}

Interval range_of_sums(const Product &product) {
    if (is_float(product.input.type())) return {};
    const Shape &weights = product.weights.shape();
    const auto terms = double(element_count({weights.begin() + product.batch_axes + 1, weights.end()}).upper_bound());
    const double most = terms * 255 * 128 + (product.bias ? range_of(product.bias).size() : 0);
    return {-most, most};
}

/// For an operation that is monotonic in each operand. Rounding is monotonic too, so the ends are exact.
template <typename T> Interval over_corners(const Interval &a, const Interval &b, const auto &operation) {
    const auto at = [&](double x, double y) { return double(operation(T(x), T(y))); };
    const auto [low, high] = std::minmax({at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)});
    return {low, high};
}

/// Of an operation in T, float or double, on finite operands. Integers are taken not to wrap.
template <typename T> Interval result_of(const Formula &part, const std::vector<Interval> &operands) {
    const Interval &a = operands.front(), &b = operands.back();
    switch (part->op) {
    case Op::add: return over_corners<T>(a, b, std::plus());
    case Op::subtract: return over_corners<T>(a, b, std::minus());
    case Op::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Op::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    case Op::select: return {std::min(operands[1].low, b.low), std::max(operands[1].high, b.high)};
    case Op::multiply: {
        const Interval range = over_corners<T>(a, b, std::multiplies());
        const bool is_square = part->operands[0]->hash == part->operands[1]->hash;
        return {is_square ? std::max(range.low, 0.0) : range.low, range.high};
    }
    case Op::divide:
        return is_float(part.type()) && (b.low > 0 || b.high < 0) ? over_corners<T>(a, b, std::divides()) : Interval{};
    case Op::fma: {
        const auto with = [&](double addend) {
            return over_corners<T>(a, operands[1], [&](T x, T y) { return std::fma(x, y, T(addend)); });
        };
        return {with(b.low).low, with(b.high).high};
    }
    case Op::cast: {
        const bool keeps_order = is_integer(part->operands[0].type()) && part.type() != Type::boolean;
        return keeps_order ? Interval{double(T(a.low)), double(T(a.high))} : Interval{};
    }
    case Op::round_small:
        return a.size() <= largest_small ? Interval{std::nearbyint(a.low), std::nearbyint(a.high)} : Interval{};
    default: return {};
    }
}

class Tightener {
public:
    Tightener(const Map &map, bool packs) : map_(map), packs_(packs) {}

    Tightened run() {
        // The sign of a zero, which min and max may decide, shows only in a float result or through an infinity.
        const auto is_unbounded = [&](const Formula &part) {
            return is_float(part.type()) && !range(part).is_finite();
        };
        if (is_float(map_.formula.type()) || contains(map_.formula, is_unbounded)) return {map_.formula, false};
        const auto tighten = [&](const Formula &part) {
            if (part.type() == Type::f32 && (part->op == Op::min || part->op == Op::max)) return unless_idle(part);
            return part->op == Op::cast && part.type() == Type::u8 ? saturated(part) : part;
        };
        return {rewrite(map_.formula, tighten), true};
    }

private:
    Interval range(const Formula &part) {
        if (const auto known = ranges_.find(part->hash); known != ranges_.end()) return known->second;
        const Interval found = unwrapped_range(part), whole = range_of(part.type());
        return ranges_[part->hash] = found.is_finite() && found.is_within(whole) ? found : whole;
    }

    Interval unwrapped_range(const Formula &part) {
        const Type type = part.type();
        if (size_of(type) > 4 || type == Type::f16) return {};
        if (const std::optional<double> number = part.number()) return {*number, *number};
        if (part->op == Op::load) return range_of(Tensor(part->tensor));
        if (part->op == Op::accumulator) return range_of_sums(map_.product.value());
        std::vector<Interval> operands;
        for (const Formula &operand : part->operands) operands.push_back(range(operand));
        if (operands.empty() || !std::ranges::all_of(operands, &Interval::is_finite)) return {};
        return type == Type::f32 ? result_of<float>(part, operands) : result_of<double>(part, operands);
    }

    Formula unless_idle(const Formula &clamp) {
        const Interval a = range(clamp->operands[0]), b = range(clamp->operands[1]);
        if (a.high <= b.low) return clamp->operands[clamp->op == Op::min ? 0 : 1];
        return b.high <= a.low ? clamp->operands[clamp->op == Op::min ? 1 : 0] : clamp;
    }

    /// From cast(round_small(min(max(real, low), low + 255))), where one of the clamps may be gone. Adding `low` at the
    /// end cancels with the zero point that follows.
    Formula saturated(const Formula &byte) {
        if (byte->operands[0]->op != Op::round_small) return byte;
        const Formula &clamped = byte->operands[0]->operands[0];
        Formula real = clamped;
        const auto peel = [&](Op op) {
            const std::optional<double> limit = real->op == op ? real->operands[1].number() : std::nullopt;
            if (limit) real = real->operands[0];
            return limit;
        };
        const std::optional<double> high = peel(Op::min), given_low = peel(Op::max);
        if (!high && !given_low) return byte;
        const double low = given_low ? *given_low : *high - 255;
        const bool spans_a_byte = low == std::round(low) && high.value_or(low + 255) == low + 255 &&
                                  range(clamped).is_within({low, low + 255});
        if (!spans_a_byte || std::max(range(real).size(), std::abs(low)) > largest_small) return byte;
        const Formula natural = max(apply(Op::round_small, {real}) + -low, 0);
        return cast(Type::u8, min(packs_ ? natural : cast(Type::u32, natural), 255)) + low;
    }

    const Map &map_;
    bool packs_;
    std::unordered_map<uint64_t, Interval> ranges_;
};

} // namespace

Tightened tighten_clamps(const Map &map, bool packs) { return Tightener(map, packs).run(); }

} // namespace quench
