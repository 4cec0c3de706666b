#include "tests/operators/cases.h"

#include <fmt/ranges.h>

namespace quench::testing {

double Values::operator()(const At &at) const {
    int64_t position = 0;
    for (size_t axis = 0; axis < shape.size(); axis++) {
        invariant(at.at(axis) >= 0 && at[axis] < shape[axis], "a reference reads outside a tensor");
        position = position * shape[axis] + at[axis];
    }
    return elements.at(position);
}

Values values_of(const Array &array) { return {array.type, array.shape, array.to<double>()}; }

Values tabulate(const At &shape, const std::function<double(const At &)> &element, Type type) {
    Values result = values_of(Array::zeros(type, shape));
    At at(shape.size());
    for (double &value : result.elements) {
        value = element(at);
        for (size_t axis = at.size(); axis-- > 0;) {
            at[axis] = (at[axis] + 1) % shape[axis];
            if (at[axis] != 0) break;
        }
    }
    return result;
}

std::string Cases::constant(Array value) {
    return constants_.emplace(fmt::format("constant{}", constants_.size()), std::move(value)).first->first;
}

void Cases::add(const std::string &call, std::function<Values()> expected, double tolerance) {
    define(fmt::format("output{} = {}", cases_.size(), call));
    cases_.push_back({call, std::move(expected), tolerance});
}

std::vector<Array> Cases::run(const std::vector<Values> &inputs) {
    if (!model_) {
        std::vector<std::string> outputs(cases_.size());
        for (size_t i = 0; i < cases_.size(); i++) outputs[i] = fmt::format("output{}", i);
        model_.emplace(
            fmt::format(R"(<ir_version: 10, opset_import: ["": {}, "com.microsoft": 1]> g ({}) => ({}) {{ {} }})",
                        opset_, inputs_, fmt::join(outputs, ", "), nodes_),
            constants_);
    }
    std::vector<Array> arrays(inputs.size());
    std::ranges::transform(inputs, arrays.begin(), &Values::array);
    return model_->run(arrays);
}

void Cases::check(const std::vector<Values> &inputs) {
    const std::vector<Array> outputs = run(inputs);
    for (size_t i = 0; i < cases_.size(); i++) {
        const Case &one = cases_[i];
        INFO(fmt::format("case {}, {}, with a first input of shape {}", i, one.call, inputs.at(0).shape));
        CHECK(difference(outputs.at(i), one.expected().array(), one.tolerance, one.tolerance) == "");
    }
}

doctest::String Cases::refusal(const std::vector<Values> &inputs) {
    return refusal_of([&] { run(inputs); });
}

} // namespace quench::testing
