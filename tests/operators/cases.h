// Many small cases in one compiled model, each with a scalar reference.
#pragma once
#include "tests/support/model.h"

#include <functional>
#include <optional>

namespace quench::testing {

using At = std::vector<int64_t>;

/// A tensor for references to read and write. Its elements are doubles, whatever its type.
struct Values {
    Type type = Type::f32;
    At shape;
    std::vector<double> elements;

    double operator()(const At &at) const;
    Array array() const { return Array::of(type, shape, elements); }
};

Values values_of(const Array &array);
/// Calls `element` in row-major order.
Values tabulate(const At &shape, const std::function<double(const At &)> &element, Type type = Type::f32);

class Cases {
public:
    /// `inputs` is in ONNX's text syntax, as in "float[N,3] x, int64[2] i".
    explicit Cases(std::string inputs, int opset = 23) : inputs_(std::move(inputs)), opset_(opset) {}

    /// These add an initializer, and return its name.
    std::string constant(Array value);
    std::string ints(const At &values) { return constant(Array::of(Type::s64, {std::ssize(values)}, values)); }
    std::string floats(const std::vector<float> &values) {
        return constant(Array::of(Type::f32, {std::ssize(values)}, values));
    }

    /// Adds nodes whose outputs later cases read.
    void define(const std::string &nodes) { nodes_ += nodes + "\n"; }
    /// `call` is a node without its output, as in "Relu(x)". Every check() calls `expected` anew.
    /// The tolerance is both absolute and relative.
    void add(const std::string &call, std::function<Values()> expected, double tolerance = 0);

    /// The first call compiles the model.
    void check(const std::vector<Values> &inputs);
    /// Why the model, or this run of it, is refused.
    doctest::String refusal(const std::vector<Values> &inputs);

private:
    std::vector<Array> run(const std::vector<Values> &inputs);

    struct Case {
        std::string call;
        std::function<Values()> expected;
        double tolerance;
    };

    std::string inputs_, nodes_;
    int opset_;
    NamedArrays constants_;
    std::vector<Case> cases_;
    std::optional<Model> model_;
};

} // namespace quench::testing
