// The bookkeeping that the fusing passes share: who reads each tensor, kept current as formulas move.
#pragma once
#include "graph/graph.h"

namespace quench {

/// Fused formulas stay below this many operations, which bounds Halide's time for each kernel.
constexpr int largest_formula = 160;

class Inliner {
public:
    explicit Inliner(const Graph &graph);

    /// The nodes that were live at the start, each after those it reads.
    const std::vector<Node *> &nodes() const { return nodes_; }
    /// The maps whose formulas load `node`.
    std::vector<Node *> readers(const Node *node) const;
    /// Whether the node is needed in memory, whatever its readers do.
    bool is_stored(const Node *node) const { return uses_.at(node).stored; }
    /// The one reader of a node that nothing else needs, or null.
    Node *sole_reader(const Node *node) const;

    /// Replaces each load of `producer` in `reader` with what `value_of` gives for it. Changes nothing, and returns
    /// false, if that is empty or the formula would grow too large.
    bool replace_loads(Node *producer, Node *reader, const std::function<Formula(const Formula &load)> &value_of);
    /// Replaces them with the producer's formula.
    bool inline_into(Node *producer, Node *reader);

private:
    struct Uses {
        std::map<int, Node *> readers; ///< by id
        bool stored = false;           ///< it is needed in memory
    };
    std::vector<Node *> nodes_;
    std::map<const Node *, Uses> uses_;
};

/// The definition, if the node is a map with no product.
Map *plain_map(Node *node);
/// Whether a formula only fetches an element, and perhaps flips its sign, or is the same value everywhere.
bool is_move(const Formula &formula);
/// The distinct loads of `producer` in the formula of `reader`.
std::vector<Formula> loads_of(const Node *producer, const Node *reader);
/// Whether `reader` has the producer's shape and reads only the element at its own position.
bool reads_in_place(const Node *producer, const Node *reader);
/// The tensor of which `node` is a run of images, or null.
Node *sliced_by(const Node &node);
/// Whether a map, such as dequantization, is quicker for each reader to repeat than to store.
bool widens_cheaply(const Map &map);
/// The number of distinct operations that do work at run time.
int cost_of(const Formula &formula);

} // namespace quench
