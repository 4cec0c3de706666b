// The formulas of docs/numerics.md as plain loops. They share no arithmetic with the compiler.
#pragma once
#include "graph/array.h"

#include <functional>

namespace quench::reference {

using Extents = std::vector<int64_t>;

/// A scale and a zero point, which broadcast against their tensor unless a function says otherwise.
struct Parameters {
    Array scale, zero;
};

struct Operand : Parameters {
    Array values;
};

struct Geometry {
    Extents pads = {}, strides = {}, dilations = {}; ///< empty for the defaults
    int64_t group = 1;
};

Array generate(Type type, const Extents &shape, const std::function<double(const Extents &)> &element);
/// Broadcasts `x` against the position.
double at(const Array &x, const Extents &position);
Array reshaped(Array x, Extents shape);
Array transposed(const Array &x, const Extents &order);
/// Applies `element` to two arrays, broadcast against each other.
Array combine(Type type, const Array &a, const Array &b, const std::function<double(double, double)> &element);
Array plus(const Array &a, const Array &b);
Array as_type(Type type, const Array &x);

Array quantize(const Array &x, const Parameters &y, int bits = 0);
Array dequantize(const Operand &x);
Operand quantize_dynamically(const Array &x);
/// values - zero, as float64, in which the sums below are exact.
Array centered(const Operand &x);

Array convolve(const Array &x, const Array &w, const Geometry &geometry);
Array convolve_transposed(const Array &x, const Array &w, const Geometry &geometry, const Extents &output_padding);
/// Both have rank 2 or more.
Array matmul(const Array &a, const Array &b);
Array float_product(const Array &a, const Array &b);
/// RZ(f(sums) * (sum_scale / y.scale)).
Array requantize(const Array &sums, const Array &sum_scale, const Parameters &y);

/// Without the exchange of operands.
Array add(const Operand &a, const Operand &b, const Parameters &y);
Array mul(const Operand &a, const Operand &b, const Parameters &y);
Array leaky_relu(const Operand &x, float alpha, const Parameters &y);
Array sigmoid(const Operand &x, const Parameters &y);
/// Along the last axis. `steps` is the formula's m.
Array softmax(const Operand &x, float steps, const Parameters &y);

/// What an average divides by.
enum class Count : uint8_t { inside, inside_pads, kernel };
/// Calls `pool` with the elements of each window that lie inside `x`, in row-major order, and the count.
Array pool(Type type, const Array &x, const Extents &kernel, const Geometry &geometry, bool ceil_mode, Count count,
           const std::function<double(const std::vector<double> &, int64_t)> &pool);
Array max_pool(const Array &x, const Extents &kernel, const Geometry &geometry, bool ceil_mode = false);
Array average_pool(const Operand &x, const Extents &kernel, const Geometry &geometry, bool ceil_mode, Count count,
                   const Parameters &y);
Array global_average_pool(const Operand &x, const Parameters &y);

} // namespace quench::reference
