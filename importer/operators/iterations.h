// Turns one iteration of a loop's body into all of them at once.
#pragma once
#include "importer/lowering.h"

#include <unordered_map>

namespace quench {

/// The body is lowered once, on placeholders. Once each placeholder has its values in all iterations, so has every
/// tensor that maps and concatenations compute from them.
class Iterations {
public:
    Iterations(Graph &graph, Dim count) : graph_(graph), count_(std::move(count)) {}

    /// Stands for a value that changes. Nothing that stays in the graph may read it.
    Tensor placeholder(Type type, const Shape &shape);
    /// `values` has a first axis for the iteration.
    void define(Tensor placeholder, Tensor values);

    /// Whether `x` is computed from a placeholder.
    bool varies(Tensor x);
    /// What each iteration adds to `placeholder` to make `next`, if that is the same for all of them.
    std::optional<Tensor> constant_step(Tensor placeholder, Tensor next);
    /// The values of `x`, with a first axis for the iteration.
    Tensor all_of(Tensor x);

private:
    Tensor all_of_map(const Shape &shape, const Map &map);

    Graph &graph_;
    Dim count_;
    std::optional<int> first_id_; ///< of a placeholder: no older node can vary
    std::unordered_map<Node *, bool> varies_;
    std::unordered_map<Node *, Tensor> values_;
};

} // namespace quench
