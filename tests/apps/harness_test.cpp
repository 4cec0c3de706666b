// The C that verify, run and standalone binaries rest on.
#include "apps/host/tensor_file.h"
#include "compiler/system/files.h"
#include "tests/support/model.h"

#include <cmath>
#include <numeric>

using namespace quench;
using namespace quench::testing;
using doctest::Contains;

namespace {

Array floats(const std::vector<double> &values) { return Array::of(Type::f32, {std::ssize(values)}, values); }

doctest::String compared(const Array &actual, const Array &expected, tolerance allowed = default_tolerance()) {
    const tensor a = view_of(actual), b = view_of(expected);
    const problem found = compare_tensors("y", &a, &b, allowed);
    return found ? found : "equal";
}

} // namespace

TEST_CASE("a float may be off by atol plus rtol of the expected value") {
    const tolerance allowed = {.atol = 1, .rtol = 0.5, .max_rms = INFINITY};
    CHECK(compared(floats({7, 1, -1}), floats({4, 4, 0}), allowed) == "equal");
    CHECK(compared(floats({7.5, 1, -9}), floats({4, 4, 0}), allowed) ==
          Contains("2 of 3 elements are out of tolerance; the worst, at [2], is -9, expected 0"));
}

TEST_CASE("NaN and infinities equal only themselves") {
    const std::vector<double> values = {NAN, INFINITY, -INFINITY, 1};
    for (const Type type : {Type::f16, Type::f32, Type::f64})
        for (size_t i = 0; i < values.size(); i++)
            for (size_t j = 0; j < values.size(); j++)
                CHECK((compared(scalar(type, values[i]), scalar(type, values[j])) == "equal") == (i == j));
}

TEST_CASE("integers are compared exactly up to max_steps") {
    const auto large = [](int64_t offset) { return Array::of(Type::s64, {}, std::vector{(1LL << 62) + offset}); };
    CHECK(compared(large(1), large(0)) == Contains("is 4611686018427387905, expected 4611686018427387904"));
    CHECK(compared(large(1), large(0), {.max_steps = 1}) == "equal");
    CHECK(compared(scalar(Type::u8, 0), scalar(Type::u8, 255), {.max_steps = 1}) == Contains("off by 255"));
}

TEST_CASE("max_rms bounds errors that each pass alone") {
    CHECK(compared(floats({3, 3}), floats({0, 0}), {.atol = 4, .max_rms = 3}) == "equal");
    CHECK(compared(floats({3, 4}), floats({0, 0}), {.atol = 4, .max_rms = 3}) == Contains("rms error is 3.54"));
}

TEST_CASE("types and shapes must be equal") {
    CHECK(compared(scalar(Type::u8, 1), scalar(Type::s8, 1)) == Contains("is uint8 [], expected int8 []"));
    CHECK(compared(Array::zeros(Type::f32, {2, 3}), Array::zeros(Type::f32, {3, 2})) ==
          Contains("expected float32 [3, 2]"));
}

TEST_CASE("every float16 is decoded as the compiler's own type decodes it") {
    std::vector<uint16_t> patterns(65536);
    std::iota(patterns.begin(), patterns.end(), 0);
    Array all = Array::of(Type::u16, {std::ssize(patterns)}, patterns);
    all.type = Type::f16;
    const tensor view = view_of(all);
    std::vector<double> decoded(all.size());
    for (size_t i = 0; i < decoded.size(); i++) decoded[i] = double(tensor_element(&view, i));
    CHECK(difference(floats(decoded), floats(all.to<double>())) == "");
}

TEST_CASE("a .npy file reads back as written and no part of one is accepted") {
    const TemporaryFolder folder;
    const std::filesystem::path file = folder.path() / "x.npy";
    for (int seed = 0; seed < 48; seed++) {
        CAPTURE(seed);
        Random random(seed);
        std::vector<int64_t> shape(random.integer(0, QUENCH_MAX_RANK));
        for (int64_t &extent : shape) extent = random.integer(seed % 8 ? 1 : 0, 3);
        const Array array = random.array(Type(seed % TYPE_COUNT), shape);
        const tensor view = view_of(array);
        refuse_if(write_tensor(file.c_str(), FORMAT_NPY, &view));
        CHECK(difference(read_tensor_file(file), array) == "");

        const std::string bytes = read_whole_file(file);
        write_whole_file(file, bytes.substr(0, random.integer(0, std::ssize(bytes) - 1)));
        CHECK(refusal_of([&] { read_tensor_file(file); }) == Contains("cannot read"));
    }
}
