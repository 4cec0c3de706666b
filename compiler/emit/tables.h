// One variant of a library as the C tables that the runtime walks (runtime/library.h).
#pragma once
#include "compiler/emit/constant_pool.h"
#include "compiler/emit/interface.h"
#include "compiler/variant.h"

namespace quench {

/// A workspace of base + threads * per_thread bytes serves all dimensions.
struct WorkspaceBound {
    int64_t base, per_thread;
};

struct VariantTables {
    std::string definitions;
    std::string initializer; ///< of its quench_variant
    std::optional<WorkspaceBound> workspace_bound;
};

/// The distinct shapes of the graph's tensors.
std::vector<Shape> tensor_shapes(const Graph &graph);

/// Each run checks `graph`'s requirements, and that no tensor of `shapes` is too large.
VariantTables emit_tables(const CompiledVariant &variant, const Graph &graph, const std::vector<Shape> &shapes,
                          ConstantPool &constants);

/// A static array, which has one zeroed element if there are none, as C demands.
std::string c_array(const std::string &type, const std::string &name, const std::vector<std::string> &elements);

} // namespace quench
