#include "compiler/passes/cache_budget.h"
#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <algorithm>

namespace quench {
namespace {

using Nodes = std::vector<Node *>;
using At = std::vector<Dim>;

/// The axes before a tensor's matrices.
Shape heads_of(const Node &node) { return {node.shape.begin(), node.shape.end() - 2}; }

/// Whether a node multiplies each of its matrices by another that is computed.
bool multiplies_heads(const Node &node) {
    const Map *map = std::get_if<Map>(&node.definition);
    if (!map || !map->product || map->product->weights.is_constant()) return false;
    const Shape &weights = map->product->weights.shape();
    return map->product->batch_axes > 0 &&
           std::ranges::equal(heads_of(node), Shape(weights.begin(), weights.end() - 2));
}

/// Whether each head of a map needs only the same head of `operand`.
bool keeps_to_head(const Node &reader, const Node &operand) {
    const At &indices = std::get<Map>(reader.definition).indices;
    return operand.shape.size() == reader.shape.size() && heads_of(operand) == heads_of(reader) &&
           std::ranges::all_of(loads_of(&operand, &reader), [&](const Formula &load) {
               return std::equal(indices.begin(), indices.end() - 2, load->operands.begin(),
                                 [](const Dim &own, const Formula &index) { return index.dim() == own; });
           });
}

/// The layers from one product of heads to the next, if nothing else reads what lies between them. Otherwise empty.
Nodes chain_from(Node *first, const std::map<const Node *, Nodes> &readers) {
    for (Nodes chain = {first}; readers.at(chain.back()).size() == 1;) {
        Node *operand = chain.back(), *reader = readers.at(operand)[0];
        if (!reader) break;
        chain.push_back(reader);
        if (multiplies_heads(*reader)) {
            const Product &product = product_of(*reader);
            if (product.input.node() != operand || product.weights.node() == operand ||
                !keeps_to_head(*reader, *operand))
                break;
            return chain;
        }
        if (!plain_map(reader) || !keeps_to_head(*reader, *operand)) break;
    }
    return {};
}

/// Rewrites a chain as a Loop whose tensors are [1, rows, columns].
class HeadLoop {
public:
    HeadLoop(Graph &graph, const Shape &heads)
        : graph_(graph), count_(element_count(heads)), first_(Chunks::first_among(count_)), heads_(heads) {}

    void build(const Nodes &chain) {
        std::map<int, Tensor> reads; // by id
        for (Node *layer : chain) {
            for (Node *operand : operands_of(*layer)) {
                if (operand != previous_) reads.emplace(operand->id, operand);
            }
            graph_.origins = layer->origins;
            head_ = compute(*layer);
            previous_ = layer;
        }
        Loop loop{{}, {head_}, {first_, 1, count_, 1}};
        for (const auto &[id, read] : reads) loop.reads.push_back(read);
        Node &last = *chain.back();
        const Tensor all = graph_.gathered({count_, head_.shape()[1], head_.shape()[2]},
                                           {graph_.loop(std::move(loop)), head_, first_});
        last.definition = reshape(graph_, all, last.shape)->definition;
    }

private:
    static Shape shape_of(const Node &node) { return {1, node.shape.end()[-2], node.shape.back()}; }

    /// From indices within the loop to those of the whole.
    Indices in_whole(const At &at) const {
        const At head = indices_at(heads_, first_);
        Indices indices(head.begin(), head.end());
        indices.insert(indices.end(), at.begin() + 1, at.end());
        return indices;
    }

    Tensor head_of(Tensor whole) {
        if (whole.node() == previous_) return head_;
        return graph_.map(shape_of(*whole.node()), [&](const At &at) { return whole(in_whole(at)); });
    }

    Tensor compute(const Node &layer) {
        const Map &map = std::get<Map>(layer.definition);
        const auto element = [&](const At &at) {
            return rewrite(map.element_at(in_whole(at)), [&](const Formula &load) {
                if (!load->tensor || load->tensor != previous_) return load;
                return head_(Indices{Dim(0), load->operands.end()[-2], load->operands.back()});
            });
        };
        if (!map.product) return graph_.map(shape_of(layer), element);
        const Product product{.input = head_of(map.product->input),
                              .weights = head_of(map.product->weights),
                              .channel_axis = 2,
                              .batch_axes = 1,
                              .bias = map.product->bias};
        return graph_.product(shape_of(layer), product, [&](const Formula &, const At &at) { return element(at); });
    }

    Graph &graph_;
    Dim count_, first_;
    Shape heads_;
    const Node *previous_ = nullptr; ///< the layer before
    Tensor head_;                    ///< and its result
};

} // namespace

void split_heads(Graph &graph, int64_t cache_bytes) {
    const Nodes nodes = graph.live_nodes();
    std::map<const Node *, Nodes> readers; // null stands for an output
    for (const Port &output : graph.outputs) readers[output.tensor.node()].push_back(nullptr);
    for (Node *node : nodes) {
        for (const Node *operand : operands_of(*node)) readers[operand].push_back(node);
    }
    for (Node *node : nodes) {
        if (!multiplies_heads(*node)) continue;
        const Shape heads = heads_of(*node);
        if (element_count(heads).lower_bound() < 1) continue; // a loop takes at least one step
        // Smaller ones stay in the third cache, and split_batch does more for them.
        const int64_t image_bytes = bytes_of(*node) / std::max<int64_t>(heads.size() > 1 ? heads[0].typical() : 1, 1);
        const int64_t head_bytes = bytes_of(*node) / std::max<int64_t>(element_count(heads).typical(), 1);
        if (image_bytes < 8 * cache_bytes || head_bytes < CacheBudget(cache_bytes).part_bytes ||
            head_bytes == bytes_of(*node))
            continue;
        if (const Nodes chain = chain_from(node, readers); !chain.empty()) HeadLoop(graph, heads).build(chain);
    }
}

} // namespace quench
