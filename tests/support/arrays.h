// Arrays for tests: scalars, and seeded noise.
#pragma once
#include "graph/array.h"

#include <algorithm>
#include <random>

namespace quench::testing {

inline Array scalar(Type type, double value) { return Array::of(type, {}, std::vector{value}); }
inline Array scalar(float value) { return scalar(Type::f32, value); }

class Random {
public:
    explicit Random(uint64_t seed) : engine_(seed) {}

    /// Both ends are included.
    int64_t integer(int64_t min, int64_t max) { return std::uniform_int_distribution(min, max)(engine_); }
    double real(double min, double max) { return std::uniform_real_distribution(min, max)(engine_); }

    /// Uniform from `min` to `max`.
    Array array(Type type, const std::vector<int64_t> &shape, double min, double max) {
        std::vector<double> values(Array::zeros(type, shape).size());
        for (double &value : values)
            value = is_float(type) ? real(min, max) : double(integer(int64_t(min), int64_t(max)));
        return Array::of(type, shape, values);
    }

    /// Integers over their type's whole range; floats from -1 to 1.
    Array array(Type type, const std::vector<int64_t> &shape) {
        if (!is_integer(type)) return array(type, shape, is_float(type) ? -1 : 0, 1);
        Array result = Array::zeros(type, shape);
        std::ranges::generate(result.bytes, [&] { return std::byte(engine_()); });
        return result;
    }

private:
    std::mt19937_64 engine_;
};

} // namespace quench::testing
