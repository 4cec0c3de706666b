// Operators that move elements.
#include "tests/operators/cases.h"

#include <cmath>

namespace quench::testing {
namespace {

Values numbered(const At &shape) {
    double next = 0;
    return tabulate(shape, [&](const At &) { return ++next; });
}

/// The positions that Slice takes, by the letter of its specification.
At slice_positions(int64_t extent, int64_t start, int64_t end, int64_t step) {
    const int64_t high = step > 0 ? extent : extent - 1;
    start = std::clamp<int64_t>(start < 0 ? start + extent : start, 0, high);
    end = std::clamp<int64_t>(end < 0 ? end + extent : end, step > 0 ? 0 : -1, high);
    At positions;
    for (int64_t i = start; step > 0 ? i < end : i > end; i += step) positions.push_back(i);
    return positions;
}

TEST_CASE("Slice of a free extent follows the specification for random bounds") {
    Values x;
    Cases cases("float[N] x");
    Random random(5);
    const auto bound = [&] {
        const At sentinels = {INT64_MIN, -INT64_MAX, INT32_MIN, INT32_MAX, INT64_MAX};
        return random.integer(0, 2) == 0 ? sentinels[random.integer(0, 4)] : random.integer(-6, 6);
    };
    for (int i = 0; i < 24; i++) {
        const int64_t start = bound(), end = bound(), step = random.integer(1, 3) * (i % 2 == 0 ? 1 : -1);
        cases.add(fmt::format("Slice(x, {}, {}, {}, {})", cases.ints({start}), cases.ints({end}), cases.ints({0}),
                              cases.ints({step})),
                  [&x, start, end, step] {
                      const At positions = slice_positions(x.shape[0], start, end, step);
                      return tabulate({std::ssize(positions)}, [&](const At &at) { return x({positions[at[0]]}); });
                  });
    }
    for (const int64_t size : {1, 2, 3, 5, 6, 7, 40}) {
        x = numbered({size});
        cases.check({x});
    }
}

TEST_CASE("shape arithmetic, joining and padding with free extents") {
    Values x;
    int64_t h = 0, w = 0;
    Cases cases("float[H,W] x");
    cases.define("shape = Shape(x) height = Shape<end=1>(x) width = Shape<start=-1>(x)");
    cases.define(fmt::format("target = Concat<axis=0>({}, height)", cases.ints({-1})));
    cases.add("Reshape(x, target)", [&] { return Values{Type::f32, {w, h}, x.elements}; });
    cases.add("Transpose(x)", [&] { return tabulate({w, h}, [&](const At &at) { return x({at[1], at[0]}); }); });
    cases.add("Size(x)", [&] { return Values{Type::s64, {}, {double(h * w)}}; });
    cases.define(fmt::format("count = Squeeze(width, {})", cases.ints({0})));
    cases.define(fmt::format("odd = Range({}, count, {})", cases.constant(scalar(Type::s64, 1)),
                             cases.constant(scalar(Type::s64, 2))));
    cases.add("Gather<axis=1>(x, odd)",
              [&] { return tabulate({h, w / 2}, [&](const At &at) { return x({at[0], 2 * at[1] + 1}); }); });
    cases.add("Expand(height, shape)",
              [&] { return tabulate({h, w}, [&](const At &) { return double(h); }, Type::s64); });
    cases.add(fmt::format("Tile(x, {})", cases.ints({2, 3})),
              [&] { return tabulate({2 * h, 3 * w}, [&](const At &at) { return x({at[0] % h, at[1] % w}); }); });
    cases.define("left, right = Split<axis=1, num_outputs=2>(x)");
    cases.add("Concat<axis=-1>(right, left)",
              [&] { return tabulate({h, w}, [&](const At &at) { return x({at[0], (at[1] + (w + 1) / 2) % w}); }); });
    cases.add("Trilu<upper=0>(x)",
              [&] { return tabulate({h, w}, [&](const At &at) { return at[1] <= at[0] ? x(at) : 0; }); });

    const auto add_pad = [&](std::string_view mode, const std::function<int64_t(int64_t, int64_t)> &source) {
        cases.add(fmt::format(R"(Pad<mode="{}">(x, {}))", mode, cases.ints({1, 3, 0, 2})), [&, source] {
            return tabulate({h + 1, w + 5}, [&](const At &at) {
                const int64_t row = source(at[0] - 1, h), column = source(at[1] - 3, w);
                return row < 0 || column < 0 ? 0 : x({row, column});
            });
        });
    };
    add_pad("constant", [](int64_t i, int64_t n) { return i < n ? i : -1; });
    add_pad("edge", [](int64_t i, int64_t n) { return std::clamp<int64_t>(i, 0, n - 1); });
    add_pad("wrap", [](int64_t i, int64_t n) { return (i + 3 * n) % n; });
    add_pad("reflect", [](int64_t i, int64_t n) {
        while (n > 1 && (i < 0 || i >= n)) i = i < 0 ? -i : 2 * (n - 1) - i;
        return n > 1 ? i : 0;
    });

    for (const At &shape : {At{1, 1}, {1, 2}, {4, 1}, {3, 5}, {9, 34}}) {
        h = shape[0], w = shape[1];
        x = numbered(shape);
        cases.check({x});
    }
}

TEST_CASE("addresses that fold back stay within a small fixed input") {
    Cases cases("float[4] x");
    const std::string pads = cases.ints({-1, 2});
    cases.add(R"(Pad<mode="reflect">(x, )" + pads + ")", [] { return Values{Type::f32, {5}, {2, 3, 4, 3, 2}}; });
    cases.add(R"(Pad<mode="wrap">(x, )" + pads + ")", [] { return Values{Type::f32, {5}, {2, 3, 4, 2, 3}}; });
    cases.check({numbered({4})});
}

TEST_CASE("gathering and scattering take negative indices, and report those out of range") {
    Values x, i;
    Cases cases("float[N,3] x, int64[K] i");
    const auto row = [&](int64_t k) { return (int64_t(i({k})) + x.shape[0]) % x.shape[0]; };
    const auto rows = [&] { return tabulate({i.shape[0], 3}, [&](const At &at) { return x({row(at[0]), at[1]}); }); };
    cases.define(fmt::format("column = Unsqueeze(i, {}) rows = Gather(x, i)", cases.ints({1})));
    cases.add("Identity(rows)", rows);
    cases.add("GatherND(x, column)", rows);
    cases.add("GatherElements(x, column)",
              [&] { return tabulate({i.shape[0], 1}, [&](const At &at) { return x({row(at[0]), 0}); }); });
    cases.add(fmt::format("Gather<axis=1>(x, {})", cases.ints({-1, 0, 1})),
              [&] { return tabulate(x.shape, [&](const At &at) { return x({at[0], (at[1] + 2) % 3}); }); });
    const auto hits = [&](int64_t target) {
        double count = 0;
        for (int64_t k = 0; k < i.shape[0]; k++) count += row(k) == target ? 1 : 0;
        return count;
    };
    cases.add(R"(ScatterND<reduction="add">(x, column, rows))",
              [&] { return tabulate(x.shape, [&](const At &at) { return x(at) * (1 + hits(at[0])); }); });
    cases.define("shape = Shape(column) zeros = ConstantOfShape(shape)");
    cases.add("ScatterElements(x, column, zeros)", [&] {
        return tabulate(x.shape, [&](const At &at) { return at[1] == 0 && hits(at[0]) > 0 ? 0 : x(at); });
    });
    cases.define("depth = Shape<end=1>(x)");
    cases.add(fmt::format("OneHot(i, depth, {})", cases.floats({2, 5})), [&] {
        return tabulate({i.shape[0], x.shape[0]}, [&](const At &at) { return row(at[0]) == at[1] ? 5 : 2; });
    });

    Random random(6);
    for (int64_t n = 1; n < 12; n++) {
        x = numbered({n, 3});
        i = values_of(random.array(Type::s64, {random.integer(1, 20)}, double(-n), double(n - 1)));
        cases.check({x, i});
    }
    for (const double bad : {11.0, -12.0, 0x1p32, -0x1p32, 0x1p62, -0x1p63}) {
        CHECK(cases.refusal({x, {Type::s64, {2}, {0, bad}}}) == doctest::Contains("out of range"));
    }
}

TEST_CASE("Resize and DepthToSpace with free extents") {
    Values x;
    int64_t h = 0, w = 0;
    Cases cases("float[1,4,H,W] x");
    const auto resize = [&](std::string_view attributes, float height, float width) {
        return fmt::format(R"(Resize<{}>(x, "", {}))", attributes, cases.floats({1, 1, height, width}));
    };
    cases.add(resize(R"(mode="nearest")", 2, 3), [&] {
        return tabulate({1, 4, 2 * h, 3 * w}, [&](const At &at) { return x({0, at[1], at[2] / 2, at[3] / 3}); });
    });
    cases.add(resize(R"(coordinate_transformation_mode="asymmetric", nearest_mode="floor")", 1, 1.5), [&] {
        return tabulate({1, 4, h, 3 * w / 2}, [&](const At &at) { return x({0, at[1], at[2], 2 * at[3] / 3}); });
    });
    // The input is linear in its indices, so interpolation gives its formula between them.
    const auto ramp = [&](int64_t channel, double row, double column) {
        return 1 + (double(channel * h) + std::clamp(row, 0.0, double(h - 1))) * double(w) +
               std::clamp(column, 0.0, double(w - 1));
    };
    cases.add(resize(R"(mode="linear")", 2, 4), [&] {
        return tabulate({1, 4, 2 * h, 4 * w},
                        [&](const At &at) { return ramp(at[1], double(at[2]) / 2 - 0.25, double(at[3]) / 4 - 0.375); });
    });
    cases.add(fmt::format(
                  R"(Resize<mode="linear", coordinate_transformation_mode="align_corners", axes=[2,3]>(x, "", "", {}))",
                  cases.ints({1, 5})),
              [&] {
                  return tabulate({1, 4, 1, 5},
                                  [&](const At &at) { return ramp(at[1], 0, double(at[3] * (w - 1)) / 4); });
              });
    cases.define("wide = DepthToSpace<blocksize=2>(x)");
    cases.add("Identity(wide)", [&] {
        return tabulate({1, 1, 2 * h, 2 * w},
                        [&](const At &at) { return x({0, at[2] % 2 * 2 + at[3] % 2, at[2] / 2, at[3] / 2}); });
    });
    cases.add("SpaceToDepth<blocksize=2>(wide)", [&] { return x; });

    for (const At &shape : {At{1, 4, 1, 1}, {1, 4, 2, 3}, {1, 4, 7, 19}}) {
        h = shape[2], w = shape[3];
        x = numbered(shape);
        cases.check({x});
    }
}

TEST_CASE("GridSample and RoiAlign interpolate a ramp, and see zeros outside it") {
    const Values x = numbered({1, 2, 5, 5}); // 1 + 25 * channel + 5 * row + column
    const Values grid = {Type::f32, {1, 1, 4, 2}, {-1, -1, 0.25, -0.5, 1.25, 0, 1e30, 0}};
    Cases cases("float[1,2,5,5] x, float[1,1,4,2] grid, float[R,4] rois, int64[R] images");
    cases.add("GridSample<align_corners=1>(x, grid)",
              [] { return Values{Type::f32, {1, 2, 1, 4}, {1, 8.5, 7.5, 0, 26, 33.5, 20, 0}}; });
    // The centres of the bins are at row 2, and columns 1 and 3.
    cases.add("RoiAlign<output_width=2>(x, rois, images)",
              [] { return Values{Type::f32, {2, 2, 1, 2}, {12, 14, 37, 39, 0, 0, 0, 0}}; });
    const Values rois = {Type::f32, {2, 4}, {0.5, 1.5, 4.5, 3.5, 20, 20, 30, 30}};
    cases.check({x, grid, rois, {Type::s64, {2}, {0, 0}}});
    CHECK(cases.refusal({x, grid, rois, {Type::s64, {2}, {0, 1}}}) == doctest::Contains("out of range"));
}

} // namespace
} // namespace quench::testing
