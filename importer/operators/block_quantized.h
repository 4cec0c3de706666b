// Tables and weights with a scale for each block of values.
#pragma once
#include "importer/lowering.h"

namespace quench {

/// The float32 result of a Gather from the output of a DequantizeLinear, whose table stays in integers.
Tensor gather_then_dequantize(OnnxNode &gather_node, OnnxNode &dequantize_node);

} // namespace quench
