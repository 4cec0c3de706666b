#include "importer/importer.h"
#include "tests/support/model.h"

namespace quench::testing {
namespace {

TEST_CASE("a node that cannot be lowered is refused with its cause") {
    const std::vector<std::pair<const char *, const char *>> cases = {
        {"t = Transpose(x) y = Add(x, t)", "shapes [2, 3] and [3, 2] do not broadcast"},
        {"s = Constant<value_ints=[4,-1]>() y = Reshape(x, s)", "cannot reshape [2, 3] to [4, -1]"},
        {"s = Constant<value_ints=[-1,-1]>() y = Reshape(x, s)", "at most one -1"},
        {"s = Constant<value_ints=[4294967296,4294967296]>() y = ConstantOfShape(s)", "expected at most 2147483647"},
        {"y = Reshape(x, given)", "give input 'given' a value with --bind"},
        {"y = Transpose<perm=[0,0]>(x)", "axis 0 is named twice"},
        {"y = Softmax<axis=2>(x)", "axis is 2, expected -2 to 1"},
        {"y = Squeeze(free)", "N may or may not be 1"},
        {"t = Transpose(x) y = Concat<axis=0>(x, t)", "input 1 has shape [3, 2], expected [3, 3]"},
        {"s = Constant<value_ints=[1,1]>() y, z = Split<axis=1>(x, s)", "cannot split 3 into [1, 1]"},
        {"z = Constant<value_ints=[0]>() y = Slice(x, z, z, z, z)", "a step is 0"},
        {"p = Constant<value_ints=[0,-2,0,-2]>() y = Pad(x, p)", "cannot pad [2, 3]"},
        {"i = Constant<value_ints=[0,2]>() y = Gather(x, i)", "an index is 2"},
        {"k = Constant<value_ints=[4]>() y, z = TopK(x, k)", "K is 4, expected 0 to 3"},
        {R"(s = Constant<value_floats=[1.0,0.0]>() y = Resize(x, "", s))", "a scale is 0"},
        {R"(s = Constant<value_floats=[1.0,2.0]>() y = Resize<mode="area">(x, "", s))", "one of nearest, linear"},
        {R"(y = Einsum<equation="ijk->i">(x))", "the term 'ijk' does not fit shape [2, 3]"},
        {R"(s = Constant<value_ints=[1,1,6]>() t = Reshape(x, s)
            y = AveragePool<kernel_shape=[2], dilations=[2], strides=[2], ceil_mode=1, count_include_pad=1>(t))",
         "a dilated window overhangs the pads"},
        {R"(s = Constant<value_ints=[1,1,6]>() t = Reshape(x, s) y = Conv<dilations=[1000000000], auto_pad="SAME_UPPER">(t, t))",
         "a window spans 5000000001 elements"},
        {"s = Constant<value_ints=[1,1,6]>() t = Reshape(x, s) d = Cast<to=6>(t) y = ConvTranspose(d, d)",
         "input 'X' is int32, expected double or float"},
        {"s = Constant<value_ints=[1,2,3]>() t = Reshape(x, s) n = Size(x) y = STFT(t, n)", "expected 1 or 2"},
        {"s = Constant<value_ints=[1,3,2]>() t = Reshape(x, s) n = Size(x) y = STFT(t, n)", "the signal is complex"},
        {"s = Constant<value_ints=[1,6,1]>() t = Reshape(x, s) n = Constant<value_int=0>() y = STFT(t, n)",
         "frame_step is 0"},
        {R"(s = Constant<value_ints=[2,3,1]>() t = Reshape(x, s) n = Size(x) y = STFT(t, n, "", n))",
         "a frame has 6 samples, expected 1 to 4096 and at most the signal's 3"},
        {"y = com.microsoft.Gelu(given)", "expected a float type"},
        {"y = If(flag) <then_branch = a () => (p) { p = Identity(x) }, else_branch = b () => (q) { q = Transpose(x) }>",
         "chooses between shapes [2, 3] and [3, 2]"},
        {R"(n = Size(free) y = Loop(n, "", x) <body = b (i, on, v) => (on, w) { w = Mul(v, v) }>)",
         "carried value 0 does not grow by a fixed step"},
        {R"(y = Loop("", flag, x) <body = b (i, on, v) => (on, w) { w = Mul(v, v) }>)", "not sure to end"},
    };
    for (const auto &[nodes, message] : cases) {
        const ModelFile file(
            fmt::format("g (float[2,3] x, float[N] free, int64[2] given, bool flag) => (y) {{ {} }}", nodes));
        CHECK(refusal_of([&] { import_model(file.path(), {}); }) == doctest::Contains(message));
    }
}

} // namespace
} // namespace quench::testing
