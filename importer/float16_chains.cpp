#include "importer/float16_chains.h"

#include "importer/operators/operands.h"
#include "importer/schemas.h"

namespace quench {

void Float16Chains::lower(ProtoNode &node, const onnx::OpSchema *schema, const std::function<void()> &lower) {
    const std::string &name = node.op_type();
    const bool converts = name == "CastLike" || name == "DequantizeLinear";
    // Widening would double the size of a table.
    const bool reads_table = name.starts_with("Gather") && !unrounded_.contains(node.input(0).node());
    if (!schema || converts || reads_table) return lower();

    std::optional<int> widened_input;
    for (int i = 0; i < node.input_count(); i++) {
        const Tensor x = node.optional_input(i);
        if (!x || x.type() != Type::f16 || !have_one_type(*schema, i, 0)) continue;
        const auto found = unrounded_.find(x.node());
        node.replace_input(i, found != unrounded_.end() ? found->second : converted(node.graph(), x, Type::f32));
        widened_input = i;
    }
    lower();
    for (int i = 0; widened_input && i < node.output_count(); i++) {
        const Tensor wide = node.output(i);
        if (!wide || !have_one_type(*schema, *widened_input, i)) continue;
        node.set_output(i, converted(node.graph(), wide, Type::f16));
        unrounded_[node.output(i).node()] = wide;
    }
}

} // namespace quench
