#include "tests/operators/quantized/reference.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numeric>

namespace quench::reference {
namespace {

void for_each_index(const Extents &shape, const std::function<void(const Extents &)> &visit) {
    if (std::ranges::count(shape, 0) > 0) return;
    for (Extents index(shape.size());;) {
        visit(index);
        size_t axis = shape.size();
        while (axis > 0 && ++index[axis - 1] == shape[axis - 1]) index[--axis] = 0;
        if (axis == 0) return;
    }
}

Extents broadcast(Extents a, Extents b) {
    if (a.size() < b.size()) std::swap(a, b);
    for (size_t i = 1; i <= b.size(); i++) {
        if (a[a.size() - i] == 1) a[a.size() - i] = b[b.size() - i];
    }
    return a;
}

float single(const Array &x) { return float(at(x, Extents(x.shape.size()))); }

double saturate(double value, Type type, int bits = 0) {
    const double steps = std::exp2(bits ? bits : 8 * size_of(type)), low = is_signed(type) ? -steps / 2 : 0;
    return std::isnan(value) ? low : std::clamp(value, low, low + steps - 1);
}

double round_then_shift(double value, const Parameters &y) {
    return saturate(std::nearbyint(value) + single(y.zero), y.zero.type);
}

int64_t setting(const Extents &values, size_t i, int64_t fallback) { return values.empty() ? fallback : values[i]; }

/// Where a tap of the window at `position` falls along spatial axis `i`.
int64_t under_tap(const Geometry &g, size_t i, int64_t position, int64_t tap) {
    return position * setting(g.strides, i, 1) + tap * setting(g.dilations, i, 1) - setting(g.pads, i, 0);
}

Extents window_positions(Extents shape, const Extents &kernel, const Geometry &g, bool ceil_mode) {
    for (size_t i = 0; i < kernel.size(); i++) {
        const int64_t input = shape[i + 2], end = input + setting(g.pads, kernel.size() + i, 0);
        int64_t count = 0;
        while (under_tap(g, i, count, kernel[i] - 1) < end) count++;
        const bool leaves_rest = under_tap(g, i, count - 1, kernel[i] - 1) < end - 1;
        shape[i + 2] = count + (ceil_mode && leaves_rest && under_tap(g, i, count, 0) < input ? 1 : 0);
    }
    return shape;
}

bool is_inside(const Extents &index, const Extents &shape) {
    return std::ranges::equal(index, shape, [](int64_t i, int64_t extent) { return i >= 0 && i < extent; });
}

float horner(float u, const std::vector<float> &coefficients) {
    return std::accumulate(coefficients.begin() + 1, coefficients.end(), coefficients[0],
                           [&](float t, float next) { return std::fma(t, u, next); });
}

Array through_floats(const Operand &x, const Parameters &y, const std::function<float(float)> &function) {
    const Array v = dequantize(x);
    return quantize(generate(Type::f32, v.shape, [&](const Extents &i) { return function(float(at(v, i))); }), y);
}

} // namespace

Array generate(Type type, const Extents &shape, const std::function<double(const Extents &)> &element) {
    std::vector<double> values;
    for_each_index(shape, [&](const Extents &index) { values.push_back(element(index)); });
    return Array::of(type, shape, values);
}

double at(const Array &x, const Extents &position) {
    int64_t offset = 0;
    for (size_t axis = 0; axis < x.shape.size(); axis++) {
        offset = offset * x.shape[axis] + (x.shape[axis] == 1 ? 0 : position[position.size() - x.shape.size() + axis]);
    }
    return with_storage_type(x.type, [&]<typename T>(T) { return double(x.as<T>()[offset]); });
}

Array reshaped(Array x, Extents shape) {
    x.shape = std::move(shape);
    return x;
}

Array transposed(const Array &x, const Extents &order) {
    Extents shape;
    for (const int64_t axis : order) shape.push_back(x.shape[axis]);
    return generate(x.type, shape, [&](const Extents &i) {
        Extents source(i.size());
        for (size_t axis = 0; axis < i.size(); axis++) source[order[axis]] = i[axis];
        return at(x, source);
    });
}

Array combine(Type type, const Array &a, const Array &b, const std::function<double(double, double)> &element) {
    return generate(type, broadcast(a.shape, b.shape), [&](const Extents &i) { return element(at(a, i), at(b, i)); });
}

Array plus(const Array &a, const Array &b) { return combine(a.type, a, b, std::plus()); }
Array as_type(Type type, const Array &x) { return Array::of(type, x.shape, x.to<double>()); }

Array quantize(const Array &x, const Parameters &y, int bits) {
    return generate(y.zero.type, x.shape, [&](const Extents &i) {
        return saturate(std::nearbyint(float(at(x, i)) / float(at(y.scale, i))) + at(y.zero, i), y.zero.type, bits);
    });
}

Array dequantize(const Operand &x) { return float_product(centered(x), x.scale); }

Operand quantize_dynamically(const Array &x) {
    float low = 0, high = 0;
    for (const float value : x.as<float>()) {
        low = std::fmin(low, value);
        high = std::fmax(high, value);
    }
    float scale = high == low ? 1 : (high - low) / 255;
    if (std::isinf(scale)) scale = (high / 2 - low / 2) / 127.5F;
    const Parameters y{Array::of(Type::f32, {}, std::vector{scale}),
                       Array::of(Type::u8, {}, std::vector{std::nearbyint(std::fmin(255.0F, -(low / scale)))})};
    return {y, quantize(x, y)};
}

Array centered(const Operand &x) { return combine(Type::f64, x.values, x.zero, std::minus()); }

Array convolve(const Array &x, const Array &w, const Geometry &geometry) {
    Extents shape = window_positions(x.shape, {w.shape.begin() + 2, w.shape.end()}, geometry, false);
    shape[1] = w.shape[0];
    Extents filter = w.shape;
    filter[0] = 1;
    return generate(Type::f64, shape, [&](const Extents &o) {
        double sum = 0;
        for_each_index(filter, [&](Extents k) {
            Extents source = {o[0], o[1] / (shape[1] / geometry.group) * w.shape[1] + k[1]};
            for (size_t i = 2; i < o.size(); i++) source.push_back(under_tap(geometry, i - 2, o[i], k[i]));
            k[0] = o[1];
            if (is_inside(source, x.shape)) sum += at(x, source) * at(w, k);
        });
        return sum;
    });
}

Array convolve_transposed(const Array &x, const Array &w, const Geometry &geometry, const Extents &output_padding) {
    const size_t axes = output_padding.size();
    Extents shape = {x.shape[0], w.shape[1] * geometry.group};
    for (size_t i = 0; i < axes; i++) {
        shape.push_back(under_tap(geometry, i, x.shape[i + 2] - 1, w.shape[i + 2] - 1) + 1 + output_padding[i] -
                        setting(geometry.pads, axes + i, 0));
    }
    Array y = Array::zeros(Type::f64, shape);
    for_each_index(x.shape, [&](const Extents &source) {
        for_each_index(w.shape, [&](const Extents &k) {
            if (k[0] != source[1]) return;
            Extents o = {source[0], k[0] / (w.shape[0] / geometry.group) * w.shape[1] + k[1]};
            for (size_t i = 0; i < axes; i++) o.push_back(under_tap(geometry, i, source[i + 2], k[i + 2]));
            int64_t offset = 0;
            for (size_t i = 0; i < o.size(); i++) offset = offset * shape[i] + o[i];
            if (is_inside(o, shape)) y.as<double>()[offset] += at(x, source) * at(w, k);
        });
    });
    return y;
}

Array matmul(const Array &a, const Array &b) {
    Extents shape = broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
    shape.insert(shape.end(), {a.shape.end()[-2], b.shape.back()});
    return generate(Type::f64, shape, [&](const Extents &o) {
        Extents left = o, right = o;
        double sum = 0;
        for (int64_t k = 0; k < a.shape.back(); k++) {
            left.back() = right.end()[-2] = k;
            sum += at(a, left) * at(b, right);
        }
        return sum;
    });
}

Array float_product(const Array &a, const Array &b) {
    return combine(Type::f32, a, b, [](double p, double q) { return float(p) * float(q); });
}

Array requantize(const Array &sums, const Array &sum_scale, const Parameters &y) {
    return combine(y.zero.type, sums, sum_scale, [&](double sum, double scale) {
        return round_then_shift(float(sum) * (float(scale) / single(y.scale)), y);
    });
}

Array add(const Operand &a, const Operand &b, const Parameters &y) {
    const float ra = single(a.scale) / single(y.scale), rb = single(b.scale) / single(y.scale);
    const float k = single(y.zero) - std::fma(ra, single(a.zero), rb * single(b.zero));
    return combine(y.zero.type, a.values, b.values, [&](double p, double q) {
        return saturate(std::nearbyint(std::fma(float(p), ra, std::fma(float(q), rb, k))), y.zero.type);
    });
}

Array mul(const Operand &a, const Operand &b, const Parameters &y) {
    const float ratio = (single(a.scale) * single(b.scale)) / single(y.scale);
    return combine(y.zero.type, centered(a), centered(b), [&](double p, double q) {
        return saturate(std::nearbyint(float(p * q) * ratio + single(y.zero)), y.zero.type);
    });
}

Array leaky_relu(const Operand &x, float alpha, const Parameters &y) {
    return through_floats(x, y, [&](float v) { return v >= 0 ? v : alpha * v; });
}

Array sigmoid(const Operand &x, const Parameters &y) {
    static const std::vector<float> odd = {4.37031012579801e-11, 1.15627324459942e-07, 6.08574864600143e-05,
                                           8.51377133304701e-03, 2.48287947061529e-01};
    static const std::vector<float> even = {6.10247389755681e-13, 5.76102136993427e-09, 6.29106785017040e-06,
                                            1.70198817374094e-03, 1.16817656904453e-01, 9.93151921023180e-01};
    return through_floats(x, y, [](float v) {
        v = std::clamp(v, -18.0F, 18.0F);
        return std::max(0.0F, (horner(v * v, odd) * v) / horner(v * v, even) + 0.5F);
    });
}

Array softmax(const Operand &x, float steps, const Parameters &y) {
    const int64_t length = x.values.shape.back();
    const double scale = single(x.scale), shift = (double(std::log(FLT_MAX / float(length))) - 5) / scale;
    return generate(y.zero.type, x.values.shape, [&](const Extents &o) {
        std::vector<double> row;
        Extents i = o;
        for (i.back() = 0; i.back() < length; i.back()++) row.push_back(at(x.values, i));
        const auto term = [&, peak = std::ranges::max(row)](double q) {
            return float(std::exp((shift - (peak - q)) * scale));
        };
        float sum = 0;
        for (const double q : row) sum += term(q);
        return round_then_shift(double(term(row[o.back()])) * steps / sum, y);
    });
}

Array pool(Type type, const Array &x, const Extents &kernel, const Geometry &geometry, bool ceil_mode, Count count,
           const std::function<double(const std::vector<double> &, int64_t)> &pool) {
    return generate(type, window_positions(x.shape, kernel, geometry, ceil_mode), [&](const Extents &o) {
        std::vector<double> elements;
        int64_t counted = 0;
        for_each_index(kernel, [&](const Extents &tap) {
            Extents source = {o[0], o[1]};
            bool overhangs = false;
            for (size_t i = 0; i < kernel.size(); i++) {
                source.push_back(under_tap(geometry, i, o[i + 2], tap[i]));
                overhangs |= source.back() >= x.shape[i + 2] + setting(geometry.pads, kernel.size() + i, 0);
            }
            const bool inside = is_inside(source, x.shape);
            if (inside) elements.push_back(at(x, source));
            if (inside || count == Count::kernel || (count == Count::inside_pads && !overhangs)) counted++;
        });
        return pool(elements, counted);
    });
}

Array max_pool(const Array &x, const Extents &kernel, const Geometry &geometry, bool ceil_mode) {
    return pool(x.type, x, kernel, geometry, ceil_mode, Count::inside,
                [](const std::vector<double> &window, int64_t) { return std::ranges::max(window); });
}

Array average_pool(const Operand &x, const Extents &kernel, const Geometry &geometry, bool ceil_mode, Count count,
                   const Parameters &y) {
    if (geometry.pads.empty() && std::equal(kernel.begin(), kernel.end(), x.values.shape.begin() + 2)) {
        return global_average_pool(x, y);
    }
    return pool(y.zero.type, dequantize(x), kernel, geometry, ceil_mode, count, [&](const auto &window, int64_t n) {
        float sum = 0;
        for (const double value : window) sum += float(value);
        return saturate(std::nearbyint((sum / float(n)) / single(y.scale) + single(y.zero)), y.zero.type);
    });
}

Array global_average_pool(const Operand &x, const Parameters &y) {
    const Extents whole(x.values.shape.begin() + 2, x.values.shape.end());
    return pool(y.zero.type, centered(x), whole, {}, false, Count::inside, [&](const auto &window, int64_t n) {
        const double sum = std::accumulate(window.begin(), window.end(), 0.0);
        return round_then_shift(float(sum) * (single(x.scale) / (single(y.scale) * float(n))), y);
    });
}

} // namespace quench::reference
