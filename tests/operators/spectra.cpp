#include "tests/operators/cases.h"

#include <complex>
#include <numbers>

namespace quench::testing {
namespace {

/// An empty window is all ones.
Values short_time_spectra(const Values &x, int64_t step, int64_t length, int64_t bins, const Values &window = {}) {
    return tabulate({x.shape[0], (x.shape[1] - length) / step + 1, bins, 2}, [&](const At &at) {
        std::complex<double> sum;
        for (int64_t n = 0; n < length; n++) {
            const auto part = [&](int64_t i) { return i < x.shape[2] ? x({at[0], at[1] * step + n, i}) : 0; };
            sum += std::complex(part(0), part(1)) * (window.shape.empty() ? 1 : window({n})) *
                   std::polar(1.0, -2 * std::numbers::pi * double(n * at[2]) / double(length));
        }
        return at[3] == 0 ? sum.real() : sum.imag();
    });
}

TEST_CASE("STFT of real and complex signals, with and without a window") {
    Values real, complex, window;
    Cases cases("float[N,S,1] real, float[N,S,2] complex, float[7] window");
    const auto number = [&](int value) { return cases.constant(scalar(Type::s64, value)); };
    const double tolerance = 1e-5;
    cases.add(
        fmt::format("STFT(real, {}, window)", number(3)), [&] { return short_time_spectra(real, 3, 7, 4, window); },
        tolerance);
    cases.add(
        fmt::format(R"(STFT<onesided=0>(complex, {}, "", {}))", number(5), number(4)),
        [&] { return short_time_spectra(complex, 5, 4, 4); }, tolerance);
    cases.add(
        fmt::format("STFT(real, {})", number(1)),
        [&] { return short_time_spectra(real, 1, real.shape[1], real.shape[1] / 2 + 1); }, tolerance);

    const auto inputs = [&](int64_t batch, int64_t samples) {
        Random random(samples);
        real = values_of(random.array(Type::f32, {batch, samples, 1}));
        complex = values_of(random.array(Type::f32, {batch, samples, 2}));
        window = values_of(random.array(Type::f32, {7}));
        return std::vector{real, complex, window};
    };
    cases.check(inputs(1, 7));
    cases.check(inputs(3, 68));
    CHECK(cases.refusal(inputs(1, 6)) == doctest::Contains("bad dimension"));
}

} // namespace
} // namespace quench::testing
