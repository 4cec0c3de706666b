// With x the input in unsigned form, w the weights as int8, zx and zw their zero points, and padding that holds zx:
//
//     sum (x - zx)(w - zw) = sum x w  -  zx sum (w - zw)  -  zw sum x
//
// The first term is the Product. The second depends on the weights alone and joins the bias. The third vanishes if zw
// is 0 or can be subtracted from the weights beforehand. All is modulo 2^32, so exact whenever the result fits int32.
#include "importer/operators/integer_sums.h"

#include "importer/operators/shapes.h"

#include <algorithm>

namespace quench {
namespace {

constexpr int64_t int32_max = std::numeric_limits<int32_t>::max();
constexpr int64_t largest_term = int64_t{255} * 255;
/// The most terms whose sum is sure to fit int32.
constexpr int64_t safe_depth = int32_max / largest_term;
/// Each slice of a longer sum is an operand of one kernel, which can take no more.
constexpr int64_t most_slices = 1024;

/// The least and greatest elements of a constant integer tensor; zeros if it is empty.
std::pair<int64_t, int64_t> range_of(Tensor constant) {
    const Array &array = constant.value();
    if (array.size() == 0) return {};
    return with_storage_type(array.type, [&]<typename Stored>(Stored) {
        const auto [least, greatest] = std::ranges::minmax(array.as<Stored>());
        return std::pair{int64_t(least), int64_t(greatest)};
    });
}

Formula signed_form(const Formula &q) { return q.type() == Type::u8 ? cast(Type::s8, q ^ 128) : q; }

/// Whether the zero point of the weights' signed form is 0.
bool is_symmetric(const Quantized &weights) {
    const int64_t middle = weights.type() == Type::u8 ? 128 : 0;
    return weights.zero.is_constant() && range_of(weights.zero) == std::pair{middle, middle};
}

bool centered_fits_int8(const Quantized &weights) {
    if (!weights.values.is_constant() || !weights.zero.is_constant()) return false;
    const auto [least, greatest] = range_of(weights.values);
    const auto [least_zero, greatest_zero] = range_of(weights.zero);
    return least - greatest_zero >= INT8_MIN && greatest - least_zero <= INT8_MAX;
}

/// The element of `parameter` for a row of the weights, with which `row` begins.
Formula element_for_row(Tensor parameter, const Contraction &contraction, const std::vector<Dim> &row) {
    const Product &product = contraction.product;
    std::vector<Dim> at(contraction.shape.size(), 0);
    std::copy_n(row.begin(), product.batch_axes, at.begin());
    at[product.channel_axis] = row[product.batch_axes];
    return broadcast_element(parameter, contraction.shape, at);
}

bool varies_only_by_channel(Tensor x, const Contraction &contraction) {
    const int channel_axis = contraction.product.channel_axis - int(contraction.shape.size()) + x.rank();
    for (int axis = 0; axis < x.rank(); axis++) {
        if (axis != channel_axis && x.shape()[axis] != 1) return false;
    }
    return true;
}

/// Tensors whose rows add up to those of the weights. Long rows that are computed become the sums of their runs, as
/// vectors hold twice as many sums of 16 bits, and a run down a column stays in cache.
std::vector<Tensor> summed_in_runs(Graph &graph, const Product &product) {
    constexpr int64_t longest = 256; // that cannot overflow
    const Tensor weights = product.weights;
    const int64_t depth = weights.shape().back().constant().value_or(0);
    if (weights.is_constant() || !product.windows.empty() || depth < longest) return {weights};
    const auto runs = [&](int64_t start, int64_t count, int64_t length) {
        return graph.map(with_axis(weights.shape(), weights.rank() - 1, count), [&](std::vector<Dim> at) {
            const Dim first = start + at.back() * length;
            return reduce(Op::sum, {length}, [&](const std::vector<Dim> &k) {
                at.back() = first + k[0];
                return cast(Type::s16, weights(at));
            });
        });
    };
    for (int64_t run = longest; run >= 32; run--) {
        if (depth % run == 0) return {runs(0, depth / run, run)};
    }
    return {runs(0, depth / longest, longest), runs(depth - depth % longest, 1, depth % longest)};
}

/// factor * sum (w - zw), for each row of the weights.
Tensor weight_sums(Graph &graph, const Contraction &contraction, Tensor zero, const Formula &factor) {
    const std::vector<Tensor> parts = summed_in_runs(graph, contraction.product);
    const int row_axes = contraction.product.batch_axes + 1;
    const Shape rows = part_of(contraction.product.weights.shape(), 0, row_axes);
    const Tensor sums = graph.map(rows, [&](const std::vector<Dim> &row) {
        Formula sum = literal(Type::s32, 0);
        for (const Tensor &part : parts) {
            sum = sum + reduce(Op::sum, part_of(part.shape(), row_axes, part.rank()),
                               [&](const std::vector<Dim> &k) { return cast(Type::s32, part(joined({row, k}))); });
        }
        if (!zero) return sum;
        return sum - cast(Type::s32, element_count(contraction.depth())) * element_for_row(zero, contraction, row);
    });
    // In a map of its own, as the sums may be constant where the factor is not.
    return graph.map(rows, [&](const std::vector<Dim> &row) { return factor * sums(row); });
}

/// factor * sum x, in the product's shape but with one channel for each group.
Tensor input_sums(Graph &graph, Contraction contraction, const Formula &factor) {
    Product &product = contraction.product;
    product.weights = filled(graph, joined({{product.groups}, contraction.depth()}), literal(Type::s8, 1));
    product.batch_axes = 0;
    product.bias = {};
    contraction.shape[product.channel_axis] = product.groups;
    contraction.result_shape = contraction.shape;
    const auto finish = [&](const Formula &sum, const auto &) { return factor * sum; };
    // A product fills one lane of each vector, which only short rows make up for.
    if (!product.windows.empty() || contraction.depth()[0].typical() < 128) return contract(graph, contraction, finish);
    const auto widen = [](const Formula &x, const auto &, const auto &) { return cast(Type::s32, x); };
    return plain_sums(graph, contraction, widen, finish);
}

/// Makes the weights int8. Returns the int32 zero point that is left, or nothing if that is 0.
Tensor make_weights_signed(Graph &graph, Contraction &contraction, const Quantized &stored) {
    const Tensor weights = contraction.product.weights;
    const bool symmetric = is_symmetric(stored), subtract = !symmetric && centered_fits_int8(stored);
    if (subtract || weights.type() == Type::u8) {
        contraction.product.weights = graph.map(weights.shape(), [&](const auto &at) {
            const Formula w = signed_form(weights(at));
            return subtract ? w - signed_form(element_for_row(stored.zero, contraction, at)) : w;
        });
    }
    if (symmetric || subtract) return {};
    return graph.map(stored.zero.shape(),
                     [&](const auto &at) { return cast(Type::s32, signed_form(stored.zero(at))); });
}

/// The left side of the identity, which reads the weights only once.
Tensor thin_sums(Graph &graph, const QuantizedProduct &quantized, const Finish &finish) {
    const auto element = [&](Tensor x, const std::vector<Dim> &at) {
        return broadcast_element(x, quantized.contraction.shape, at);
    };
    const auto multiply = [&](const Formula &x, const Formula &w, const std::vector<Dim> &at) {
        return centered(x, element(quantized.input.zero, at)) * centered(w, element(quantized.weights.zero, at));
    };
    return plain_sums(graph, quantized.contraction, multiply, [&](const Formula &sum, const std::vector<Dim> &at) {
        return finish(quantized.bias ? sum + element(quantized.bias, at) : sum, at);
    });
}

/// Finishes the sums modulo 2^32. The bias must be int32.
Tensor modular_sums(Graph &graph, const QuantizedProduct &quantized, const Finish &finish) {
    if (is_too_thin(quantized.contraction)) return thin_sums(graph, quantized, finish);
    Contraction contraction = quantized.contraction;
    Product &product = contraction.product;
    const Tensor zx = unsigned_form(graph, quantized.input.zero), bias = quantized.bias;
    product.input = unsigned_form(graph, product.input);
    if (!product.windows.empty()) product.padding = zx.scalar();
    const Tensor zw = make_weights_signed(graph, contraction, quantized.weights);

    const bool has_zx = zx.rank() > 0 || zx.scalar().number() != 0;
    // A zero point for a whole tensor multiplies the other's sums once, and not for each result.
    const auto common = [](Tensor zero) {
        return zero.rank() == 0 ? cast(Type::s32, zero.scalar()) : literal(Type::s32, 1);
    };
    const Tensor w_sums = has_zx ? weight_sums(graph, contraction, zw, common(zx)) : Tensor();
    const Tensor x_sums = zw ? input_sums(graph, contraction, common(zw)) : Tensor();

    // What depends on the channel alone starts the sums; the rest is added to them afterwards.
    const bool early_zx = has_zx && zx.rank() == 0 && product.batch_axes == 0;
    const bool early_bias = bias && varies_only_by_channel(bias, contraction);
    if (early_zx || early_bias) {
        product.bias = graph.map({contraction.channels()}, [&](const std::vector<Dim> &channel) {
            std::vector<Dim> row(product.batch_axes, 0);
            row.push_back(channel[0]);
            const Formula start = early_bias ? element_for_row(bias, contraction, row) : literal(Type::s32, 0);
            return early_zx ? start - w_sums(channel) : start;
        });
    }
    return contract(graph, contraction, [&](Formula sum, const std::vector<Dim> &at) {
        const auto element = [&](Tensor x) { return cast(Type::s32, broadcast_element(x, contraction.shape, at)); };
        const auto times = [&](Tensor zero, const Formula &sums) {
            return zero.rank() == 0 ? sums : element(zero) * sums;
        };
        if (bias && !early_bias) sum = sum + element(bias);
        if (has_zx && !early_zx) sum = sum - times(zx, w_sums(contraction.weights_row(at)));
        if (zw) {
            std::vector<Dim> group = at;
            Dim &channel = group[product.channel_axis];
            channel = product.groups == 1 ? 0 : floor_div(channel, floor_div(contraction.channels(), product.groups));
            sum = sum - times(zw, x_sums(group));
        }
        return finish(sum, at);
    });
}

/// The product over `count` of each group's input channels, from `first` on.
QuantizedProduct channel_slice(Graph &graph, QuantizedProduct quantized, int64_t first, int64_t count) {
    Product &product = quantized.contraction.product;
    const Dim group_channels = quantized.contraction.depth()[0];
    const auto slice = [&](Tensor x, int axis, int64_t groups) {
        Shape shape = x.shape();
        shape[axis] = count * groups;
        return graph.map(shape, [&](std::vector<Dim> at) {
            at[axis] = at[axis] + first + floor_div(at[axis], count) * (group_channels - count);
            return x(at);
        });
    };
    product.input = slice(product.input, product.channel_axis, product.groups);
    product.weights = slice(product.weights, product.batch_axes + 1, 1);
    quantized.contraction.result_shape = quantized.contraction.shape;
    return quantized;
}

/// The sums of all but the last slice of the input channels, and then that slice itself. Each fits int32.
std::pair<std::vector<Tensor>, QuantizedProduct> split_depth(Graph &graph, const QuantizedProduct &product) {
    const std::optional<std::vector<int64_t>> depth = fixed_extents(product.contraction.depth());
    const Dim terms = element_count(product.contraction.depth());
    if (!depth) {
        graph.require_at_most(terms, safe_depth,
                              fmt::format("an integer sum of free length may have {} terms at most", safe_depth));
    }
    if (!depth || terms.upper_bound() <= safe_depth) return {{}, product};
    const int64_t channels = depth->front(), taps = terms.upper_bound() / channels, step = safe_depth / taps;
    if (step == 0) refuse("the kernel has {} taps, the limit is {}", taps, safe_depth);
    if (channels > most_slices * step) {
        refuse("an integer sum has {} terms, the limit is {}", terms.text(), most_slices * step * taps);
    }
    std::vector<Tensor> parts;
    int64_t first = 0;
    for (; channels - first > step; first += step) {
        parts.push_back(wrapped_sums(graph, channel_slice(graph, product, first, step)));
    }
    QuantizedProduct last = channel_slice(graph, product, first, channels - first);
    last.contraction.result_shape = product.contraction.result_shape;
    return {parts, last};
}

bool fits_int32(const QuantizedProduct &product) {
    const int64_t terms = element_count(product.contraction.depth()).upper_bound();
    if (terms > safe_depth) return false;
    if (!product.bias) return true;
    if (product.bias.type() != Type::s32 || !product.bias.is_constant()) return false;
    const auto [least, greatest] = range_of(product.bias);
    return terms * largest_term + std::max(-least, greatest) <= int32_max;
}

/// Quantizers give channels with tiny weights a bias at the limits of int32. Such a bias splits into a part that a
/// float holds exactly and a small rest. If the sum with the rest is exact in float too, one float addition rounds the
/// whole, and no int64 is needed. Returns the large part of each bias, if that works for every channel.
Tensor large_biases(Graph &graph, const QuantizedProduct &quantized) {
    const Contraction &contraction = quantized.contraction;
    const Tensor weights = contraction.product.weights, zero = quantized.weights.zero, bias = quantized.bias;
    if (!bias || bias.type() != Type::s32 || !bias.is_constant() || !varies_only_by_channel(bias, contraction) ||
        !weights.is_constant() || !zero.is_constant() || contraction.product.batch_axes != 0) {
        return {};
    }
    const auto of_row = [&](Tensor x, const std::vector<Dim> &row) {
        return cast(Type::s64, element_for_row(x, contraction, row));
    };
    const Tensor reach = graph.map({contraction.channels()}, [&](const std::vector<Dim> &row) {
        return 255 * reduce(Op::sum, contraction.depth(), [&](const std::vector<Dim> &k) {
                   return apply(Op::abs, {cast(Type::s64, weights(joined({row, k}))) - of_row(zero, row)});
               });
    });
    const Tensor large = graph.map(reach.shape(), [&](const std::vector<Dim> &row) {
        const Formula value = of_row(bias, row);
        return select(apply(Op::abs, {value}) + reach(row) > int32_max, value & -256, literal(Type::s64, 0));
    });
    const std::vector<int64_t> reaches = reach.value().to<int64_t>(), parts = large.value().to<int64_t>();
    for (size_t i = 0; i < parts.size(); i++) {
        if (reaches[i] > (parts[i] == 0 ? int32_max - 255 : (1 << 24) - 255)) return {};
    }
    return large;
}

} // namespace

Tensor exact_sums(Graph &graph, const QuantizedProduct &product, const Finish &finish) {
    if (fits_int32(product)) return modular_sums(graph, product, finish);
    if (const Tensor large = large_biases(graph, product)) {
        const int axis = product.contraction.product.channel_axis;
        Shape shape(product.contraction.shape.size(), 1);
        shape[axis] = product.contraction.channels();
        QuantizedProduct small = product;
        small.bias = graph.map(shape, [&](const std::vector<Dim> &at) {
            return broadcast_element(product.bias, shape, at) - cast(Type::s32, large(std::vector{at[axis]}));
        });
        const Tensor rest = graph.map(large.shape(), [&](const auto &at) { return cast(Type::f32, large(at)); });
        return modular_sums(graph, small, [&](const Formula &sum, const std::vector<Dim> &at) {
            return finish(cast(Type::f32, sum) + rest(std::vector{at[axis]}), at);
        });
    }
    QuantizedProduct unbiased = product;
    unbiased.bias = {};
    std::vector<Tensor> addends;
    std::tie(addends, unbiased) = split_depth(graph, unbiased);
    if (product.bias) addends.push_back(product.bias);
    return modular_sums(graph, unbiased, [&](Formula sum, const std::vector<Dim> &at) {
        for (const Tensor &addend : addends) {
            sum = cast(Type::s64, sum) + cast(Type::s64, broadcast_element(addend, product.contraction.shape, at));
        }
        return finish(sum, at);
    });
}

Tensor wrapped_sums(Graph &graph, const QuantizedProduct &product) {
    return modular_sums(graph, product, [](const Formula &sum, const auto &) { return sum; });
}

} // namespace quench
