// Constant nodes.
#include "importer/lowering.h"

namespace quench {
namespace {

template <typename T> Array vector_of(Type type, const std::vector<T> &values) {
    return Array::of(type, {std::ssize(values)}, values);
}

Array value_of(const OnnxNode &node) {
    if (node.has("value")) return node.array("value");
    if (node.has("sparse_value")) return node.array("sparse_value");
    if (node.has("value_float")) return Array::of(Type::f32, {}, std::vector{node.real("value_float")});
    if (node.has("value_int")) return Array::of(Type::s64, {}, std::vector{node.integer("value_int")});
    if (node.has("value_floats")) return vector_of(Type::f32, node.reals("value_floats"));
    if (node.has("value_ints")) return vector_of(Type::s64, node.integers("value_ints"));
    refuse("it has no numeric value; strings are not supported");
}

void lower_constant(OnnxNode &node) { node.set_output(0, node.graph().constant(value_of(node))); }

const OperatorFamily family("Constants", {{"Constant", lower_constant, "No strings"}});

} // namespace
} // namespace quench
