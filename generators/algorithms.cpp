#include "generators/algorithms.h"

namespace quench {

MapStages map_algorithm(const KernelSpec &spec, const KernelInputs &inputs) {
    Translator translator(spec, inputs);
    const Halide::Func output = translator.output();
    return {output, translator.inner_stages()};
}

Stages kernel_algorithm(const KernelSpec &spec, const KernelInputs &inputs) {
    if (!spec.product) return map_algorithm(spec, inputs);
    switch (spec.product->algorithm) {
    case ProductSpec::Algorithm::depthwise: return depthwise_algorithm(spec, *spec.product, inputs);
    case ProductSpec::Algorithm::winograd: return winograd_algorithm(spec, *spec.product, inputs);
    case ProductSpec::Algorithm::direct: break;
    }
    return direct_algorithm(spec, *spec.product, inputs);
}

Halide::Func output_of(const Stages &stages) {
    return std::visit([](const auto &each) { return each.output; }, stages);
}

} // namespace quench
