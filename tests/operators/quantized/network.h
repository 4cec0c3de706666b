// Builds one model out of many cases, each with the result that the reference expects.
#pragma once
#include "tests/operators/quantized/reference.h"
#include "tests/support/model.h"

namespace quench::testing {

namespace ref = reference;
using ref::Extents;

inline Array floats(const std::vector<double> &values) { return Array::of(Type::f32, {std::ssize(values)}, values); }
inline ref::Parameters u8(double scale, int zero) { return {scalar(Type::f32, scale), scalar(Type::u8, zero)}; }
inline ref::Parameters s8(double scale, int zero) { return {scalar(Type::f32, scale), scalar(Type::s8, zero)}; }

/// An operand whose values have a name in the model. In a node's text it stands for "values, scale, zero".
struct Named : ref::Operand {
    std::string name, scale_name, zero_name;

    std::string text() const { return name + ", " + scale_name + ", " + zero_name; }
};

class Network {
public:
    /// Constants are the same for every size, so that one model serves all.
    explicit Network(int64_t size) : size(size), inputs_random_(size) {}

    const int64_t size; ///< the value of the free dimension
    Random random{1};   ///< for constants

    /// These return the tensor's name. `dims` is the declared shape, such as "N,3", if it is not the array's.
    std::string constant(const Array &value);
    std::string input(const Array &value, const std::string &dims = "");
    Array noise(Type type, const Extents &shape) { return inputs_random_.array(type, shape); }
    /// "scale, zero", as constants.
    std::string parameters(const ref::Parameters &y);

    Named input(const ref::Parameters &parameters, const Array &values, const std::string &dims = "");
    Named input(const ref::Parameters &parameters, const Extents &shape, const std::string &dims = "") {
        return input(parameters, noise(parameters.zero.type, shape), dims);
    }
    Named weights(const ref::Parameters &parameters, const Array &values);
    Named weights(const ref::Parameters &parameters, const Extents &shape) {
        return weights(parameters, random.array(parameters.zero.type, shape));
    }
    /// With the scale and zero point as graph inputs too.
    Named run_time_operand(const ref::Parameters &parameters, const Extents &shape);
    /// A scale and a zero point of the given shape, the zero points within `spread` of the type's middle.
    ref::Parameters per_channel(Type type, const Extents &shape, int spread);

    /// Adds a node such as "Conv <group = 2>", and returns the names of its outputs, joined by commas.
    std::string node(const std::string &op, const std::vector<std::string> &inputs, int outputs = 1);
    void expect(const std::string &name, const Array &value, double tolerance = 0);

    std::string text() const;
    const NamedArrays &constants() const { return constants_; }
    void check(const Model &model) const;

private:
    struct Expectation {
        std::string name;
        Array value;
        double tolerance;
    };

    Random inputs_random_;
    NamedArrays constants_;
    std::vector<Array> inputs_;
    std::vector<std::string> declarations_, nodes_;
    std::vector<Expectation> expectations_;
};

using Build = std::function<void(Network &)>;

/// Compiles what `build` makes once for each variant, and runs it at each size.
void check_everywhere(const Build &build, const Extents &sizes = {1});
/// Likewise with the host's hand schedule alone, for what does not depend on the kernels.
void check_on_host(const Build &build, const Extents &sizes = {1});

/// `parameter`, a scalar or a list, along the first of `rank` axes.
Array along_first_axis(const Array &parameter, size_t rank);
/// The exact sums of a convolution whose weights have parameters per tensor or per output channel.
Array conv_sums(const ref::Operand &x, const ref::Operand &w, const ref::Geometry &geometry);
/// The result of QLinearConv.
Array conv_result(const ref::Operand &x, const ref::Operand &w, const Array &bias, const ref::Geometry &geometry,
                  const ref::Parameters &y);
inline Array matmul_sums(const ref::Operand &a, const ref::Operand &b) {
    return ref::matmul(ref::centered(a), ref::centered(b));
}
inline Array matmul_result(const ref::Operand &a, const ref::Operand &b, const ref::Parameters &y) {
    return ref::requantize(matmul_sums(a, b), ref::float_product(a.scale, b.scale), y);
}
/// "pads = [...], strides = [...]" and so on, for those that are set, then `more`; in angle brackets.
std::string attributes(const ref::Geometry &geometry, const std::string &more = "");

} // namespace quench::testing
