// The nodes of a model whose arithmetic stays in float.
#pragma once
#include "importer/importer.h"

namespace quench {

struct FloatNode {
    std::string name, op_type;
    std::string reason; ///< why it is not fused into an integer operator
    bool is_product;    ///< a convolution or a matrix product
};

/// Leaves out nodes that only convert or move values, and those that are computed at compile time.
std::vector<FloatNode> float_nodes(const std::filesystem::path &model, const ImportOptions &options);

/// Refuses, listing them, if any convolution or matrix product is among those.
void require_integer_products(const std::filesystem::path &model, const ImportOptions &options);

} // namespace quench
