// Reading and writing at positions given by a tensor.
#pragma once
#include "importer/lowering.h"

namespace quench {

/// The positions in [0, extent) that indices name. Negative ones count from the end.
using Positions = std::function<Formula(const std::vector<Dim> &)>;

/// A run fails if an index is out of range; until it does, that index is clamped.
Positions positions_of(Graph &graph, Tensor indices, const Dim &extent);

/// As Gather, from a table of shape `table` whose elements are computed only where they are read.
Tensor gather(Graph &graph, const Shape &table, Tensor indices, int64_t along,
              const std::function<Formula(const Indices &)> &element);

/// Writes `updates` into a copy of `x`, with the node's reduction: for each position in `shape`, a slice at the
/// leading indices `target`.
Tensor scatter(OnnxNode &node, Tensor x, Tensor updates, const Shape &shape, const Shape &slice_shape,
               const std::function<Indices(const std::vector<Dim> &)> &target);

} // namespace quench
