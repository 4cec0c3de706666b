// Lays out a product's weights as its plan says (see ProductSpec). Packing is an ordinary map: it is evaluated at
// compile time if the weights are constant, and is a kernel of its own if not.
#pragma once
#include "compiler/kernels/product_plan.h"

namespace quench {

Tensor pack_weights(Graph &graph, const Product &product, const ProductPlan &plan, Type type);
/// Also makes up for factors that are the input less 128.
Tensor pack_bias(Graph &graph, const Product &product, const ProductPlan &plan);

/// The computed weights that are only moved or made signed, which packing can do on its way.
std::set<Node *> moved_weights(const Graph &graph);
/// Lets `packed` read the source of such `weights`, which then need no place.
void inline_weights(Tensor packed, Tensor weights);

} // namespace quench
