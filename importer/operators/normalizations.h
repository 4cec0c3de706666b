// The normalizations that larger operators are made of. They take float32 or float64.
#pragma once
#include "importer/lowering.h"

namespace quench {

Tensor softmax(Graph &graph, Tensor x, const std::vector<int> &axes);
/// With mean 0 and variance 1 along the last axis.
Tensor standardized_rows(Graph &graph, Tensor x, float epsilon);

} // namespace quench
