#include "tests/support/model.h"

namespace quench::testing {
namespace {

CompileOptions with_model(CompileOptions options, const ModelFile &file) {
    options.model = file.path();
    return options;
}

} // namespace

Model::Model(const ModelFile &file, CompileOptions options) : library_(with_model(std::move(options), file)) {}

std::vector<Array> Model::run(const std::vector<Array> &inputs, int threads) const {
    return Session(library_, inputs, threads).run();
}

std::vector<std::string> Model::kernels() const {
    int32_t count = 0;
    const quench_step_info *steps = description().steps(&count);
    std::vector<std::string> kernels;
    for (const quench_step_info &step : std::span(steps, count)) kernels.emplace_back(step.kernel);
    return kernels;
}

std::vector<Variant> runnable_variants() {
    std::vector<Variant> variants;
    for (const Target &target : variants_of(parse_target("host").architecture))
        if (host_can_run(target)) variants.push_back({target, "hand"});
    variants.push_back({variants.at(0).target, "plain"});
    return variants;
}

std::string difference(const Array &actual, const Array &expected, double atol, double rtol) {
    const tensor got = view_of(actual);
    const tensor wanted = view_of(expected);
    const problem found = compare_tensors("y", &got, &wanted, {0, atol, rtol, default_tolerance().max_rms});
    return found ? found : "";
}

} // namespace quench::testing
