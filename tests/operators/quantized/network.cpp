#include "tests/operators/quantized/network.h"

#include <fmt/ranges.h>

namespace quench::testing {
namespace {

void check_variants(const Build &build, const Extents &sizes, const std::vector<Variant> &variants) {
    std::vector<Network> networks;
    for (const int64_t size : sizes) build(networks.emplace_back(size));
    const ModelFile file(networks[0].text(), networks[0].constants());
    for (const Variant &variant : variants) {
        const Model model(file, variant.options());
        for (const Network &network : networks) {
            INFO(variant.text(), ", size ", network.size);
            network.check(model);
        }
    }
}

} // namespace

std::string Network::constant(const Array &value) {
    return constants_.emplace(fmt::format("c{}", constants_.size()), value).first->first;
}

std::string Network::input(const Array &value, const std::string &dims) {
    std::string name = fmt::format("x{}", inputs_.size());
    const std::string extents = dims.empty() ? fmt::to_string(fmt::join(value.shape, ",")) : dims;
    declarations_.push_back(
        fmt::format("{}{} {}", spelling_of(value.type), extents.empty() ? "" : "[" + extents + "]", name));
    inputs_.push_back(value);
    return name;
}

std::string Network::parameters(const ref::Parameters &y) {
    const std::string scale = constant(y.scale);
    return scale + ", " + constant(y.zero);
}

Named Network::input(const ref::Parameters &parameters, const Array &values, const std::string &dims) {
    return {{parameters, values}, input(values, dims), constant(parameters.scale), constant(parameters.zero)};
}

Named Network::weights(const ref::Parameters &parameters, const Array &values) {
    return {{parameters, values}, constant(values), constant(parameters.scale), constant(parameters.zero)};
}

Named Network::run_time_operand(const ref::Parameters &parameters, const Extents &shape) {
    const Array values = noise(parameters.zero.type, shape);
    return {{parameters, values}, input(values), input(parameters.scale), input(parameters.zero)};
}

ref::Parameters Network::per_channel(Type type, const Extents &shape, int spread) {
    const int middle = type == Type::u8 ? 128 : 0;
    return {random.array(Type::f32, shape, 0.004, 0.016), random.array(type, shape, middle - spread, middle + spread)};
}

std::string Network::node(const std::string &op, const std::vector<std::string> &inputs, int outputs) {
    std::string names = fmt::format("t{}", nodes_.size());
    for (int i = 1; i < outputs; i++) names += fmt::format(", t{}_{}", nodes_.size(), i);
    nodes_.push_back(fmt::format("{} = {} ({})", names, op, fmt::join(inputs, ", ")));
    return names;
}

void Network::expect(const std::string &name, const Array &value, double tolerance) {
    expectations_.push_back({name, value, tolerance});
}

std::string Network::text() const {
    std::vector<std::string> outputs;
    std::ranges::transform(expectations_, std::back_inserter(outputs), &Expectation::name);
    return fmt::format("g ({}) => ({}) {{\n{}\n}}", fmt::join(declarations_, ", "), fmt::join(outputs, ", "),
                       fmt::join(nodes_, "\n"));
}

void Network::check(const Model &model) const {
    const std::vector<Array> results = model.run(inputs_);
    REQUIRE(results.size() == expectations_.size());
    for (size_t i = 0; i < results.size(); i++) {
        const Expectation &expected = expectations_[i];
        INFO(nodes_.at(std::stoul(expected.name.substr(1))));
        CHECK(difference(results[i], expected.value, expected.tolerance) == "");
    }
}

void check_everywhere(const Build &build, const Extents &sizes) { check_variants(build, sizes, runnable_variants()); }
void check_on_host(const Build &build, const Extents &sizes) { check_variants(build, sizes, {runnable_variants()[0]}); }

Array along_first_axis(const Array &parameter, size_t rank) {
    Extents shape(rank, 1);
    shape[0] = parameter.size();
    return ref::reshaped(parameter, shape);
}

Array conv_sums(const ref::Operand &x, const ref::Operand &w, const ref::Geometry &geometry) {
    const ref::Operand aligned{{w.scale, along_first_axis(w.zero, w.values.shape.size())}, w.values};
    return ref::convolve(ref::centered(x), ref::centered(aligned), geometry);
}

Array conv_result(const ref::Operand &x, const ref::Operand &w, const Array &bias, const ref::Geometry &geometry,
                  const ref::Parameters &y) {
    const size_t rank = w.values.shape.size() - 1;
    return ref::requantize(ref::plus(conv_sums(x, w, geometry), along_first_axis(bias, rank)),
                           ref::float_product(x.scale, along_first_axis(w.scale, rank)), y);
}

std::string attributes(const ref::Geometry &geometry, const std::string &more) {
    std::vector<std::string> settings;
    if (!geometry.pads.empty()) settings.push_back(fmt::format("pads = {}", geometry.pads));
    if (!geometry.strides.empty()) settings.push_back(fmt::format("strides = {}", geometry.strides));
    if (!geometry.dilations.empty()) settings.push_back(fmt::format("dilations = {}", geometry.dilations));
    if (geometry.group != 1) settings.push_back(fmt::format("group = {}", geometry.group));
    if (!more.empty()) settings.push_back(more);
    return settings.empty() ? "" : fmt::format(" <{}>", fmt::join(settings, ", "));
}

} // namespace quench::testing
