#include "compiler/passes/cache_budget.h"
#include "compiler/passes/passes.h"
#include "graph/error.h"
#include "graph/rewrite.h"

#include <algorithm>

namespace quench {
namespace {

using Nodes = std::vector<Node *>;

/// The first axis of an input. Nothing says that it is a batch: each layer is proven to treat it as one.
class Batch {
public:
    explicit Batch(const Dim &size) : size(size), first(Chunks::first_among(size)) {}

    /// How many positions of its first axis a tensor has for each image.
    std::optional<Dim> rows_of(const Node &node) const {
        if (node.shape.empty() || element_count(node.shape) == 0) return {};
        const Dim rows = floor_div(node.shape[0], size);
        return rows * size == node.shape[0] ? std::optional(rows) : std::nullopt;
    }

    /// Where the chunk starts in a tensor that has rows.
    Dim start_in(const Node &node) const { return first * rows_of(node).value(); }

    /// Whether a load, by a reader that is at the chunk, moves with the chunk. It then stays within the chunk, as it
    /// stays within the tensor whether the chunk is the first or the last.
    bool follows(const Formula &load) const {
        if (!rows_of(*load->tensor)) return false;
        const std::optional<Dim> position = load->operands[0].dim();
        return position && !(*position - start_in(*load->tensor)).depends_on(first);
    }

    /// The operands of which a chunk of `node` needs only the same chunk. Empty if the node cannot be split.
    std::set<Node *> split_operands(const Node &node) const {
        // A vector's length says nothing of images, and a vector is too small to gain.
        if (node.is_constant || node.shape.size() < 2 || !rows_of(node)) return {};
        std::set<Node *> split, whole;
        if (const auto *concat = std::get_if<Concat>(&node.definition); concat && concat->axis != 0) {
            for (const Tensor &part : concat->parts) split.insert(part.node());
        } else if (const auto *map = std::get_if<Map>(&node.definition)) {
            if (const std::optional<Product> &product = map->product) {
                const bool is_plain_axis =
                    product->channel_axis != 0 && product->windows.size() + 1 < node.shape.size();
                const bool splits_weights = has_own_weights(*product);
                if (!is_plain_axis || product->input.shape()[0] != node.shape[0]) return {};
                if (splits_weights && product->weights.is_constant()) return {}; // they are packed at compile time
                split.insert(product->input.node());
                (splits_weights ? split : whole).insert(product->weights.node());
                whole.insert(product->bias.node());
                for (const Formula &load : parts_of(product->padding, Op::load)) whole.insert(load->tensor);
            }
            const Formula moved = substitute(map->formula, {map->indices[0]}, {map->indices[0] + start_in(node)});
            for (const Formula &load : parts_of(moved, Op::load)) (follows(load) ? split : whole).insert(load->tensor);
        }
        for (Node *operand : whole) split.erase(operand);
        return split;
    }

    static bool has_own_weights(const Product &product) {
        return product.batch_axes > 0 && product.weights.shape()[0] != 1;
    }

    Dim size, first;
};

/// Rewrites a run of layers as the body of a Loop.
class LoopBuilder {
public:
    LoopBuilder(Graph &graph, const Batch &batch, Dim count) : graph_(graph), batch_(batch), count_(std::move(count)) {}

    /// Those of `layers` that are `needed` by others become the loop's results.
    void build(const Nodes &layers, const Nodes &needed, const Dim &most) {
        for (const Node *layer : layers) {
            for (Node *operand : operands_of(*layer)) {
                if (std::ranges::count(layers, operand) == 0) reads_.emplace(operand->id, operand);
            }
            graph_.origins = layer->origins;
            chunks_[layer] = compute(*layer);
        }
        Loop loop{{}, {}, {batch_.first, count_, batch_.size, most}};
        for (const auto &[id, read] : reads_) loop.reads.push_back(read);
        for (const Node *layer : needed) loop.results.push_back(chunks_.at(layer));
        graph_.origins = {};
        const Tensor done = graph_.loop(std::move(loop));
        for (Node *layer : needed) layer->definition = Gathered{done, chunks_.at(layer), batch_.start_in(*layer)};
    }

private:
    Shape shape_of(const Node &node) const {
        Shape shape = node.shape;
        shape[0] = count_ * batch_.rows_of(node).value();
        return shape;
    }

    Tensor chunk_of(Tensor whole) {
        if (!chunks_.contains(whole.node())) {
            chunks_[whole.node()] = graph_.map(shape_of(*whole.node()), [&](std::vector<Dim> at) {
                at[0] = at[0] + batch_.start_in(*whole.node());
                return whole(at);
            });
        }
        return chunks_.at(whole.node());
    }

    Tensor compute(const Node &layer) {
        if (const auto *concat = std::get_if<Concat>(&layer.definition)) {
            std::vector<Tensor> parts = concat->parts;
            for (Tensor &part : parts) part = chunk_of(part);
            return graph_.concat(parts, concat->axis);
        }
        const Map &map = std::get<Map>(layer.definition);
        const std::set<Node *> split = batch_.split_operands(layer);
        const auto element = [&](const std::vector<Dim> &at) {
            Indices position(at.begin(), at.end());
            position[0] = at[0] + batch_.start_in(layer);
            return rewrite(map.element_at(position), [&](const Formula &load) {
                if (!split.contains(load->tensor)) return load;
                Indices within = load->operands;
                within[0] = within[0].dim().value() - batch_.start_in(*load->tensor);
                return chunk_of(Tensor(load->tensor))(within);
            });
        };
        if (!map.product) return graph_.map(shape_of(layer), element);
        Product product = *map.product;
        product.input = chunk_of(product.input);
        if (Batch::has_own_weights(product)) product.weights = chunk_of(product.weights);
        return graph_.product(shape_of(layer), product, [&](const Formula &, const auto &at) { return element(at); });
    }

    Graph &graph_;
    const Batch &batch_;
    Dim count_;
    std::map<int, Tensor> reads_; ///< by id
    std::map<const Node *, Tensor> chunks_;
};

class Splitter {
public:
    Splitter(Graph &graph, const Dim &size, CacheBudget budget) : graph_(graph), batch_(size), budget_(budget) {}

    void run() {
        const Nodes nodes = graph_.live_nodes();
        for (const Port &output : graph_.outputs) uses_[output.tensor.node()]++;
        for (const Node *node : nodes) {
            for (const Node *operand : operands_of(*node)) uses_[operand]++;
        }
        for (const Nodes &layers : separable_runs(nodes)) {
            if (!layers.empty()) split(best_stretch(layers));
        }
    }

private:
    /// Runs of layers that could each be computed for one image before the next, with no other node between them.
    std::vector<Nodes> separable_runs(const Nodes &nodes) const {
        std::vector<Nodes> runs(1);
        std::set<const Node *> in_run;
        for (Node *node : nodes) {
            const std::set<Node *> split = batch_.split_operands(*node);
            const auto waits_for_all = [&](Node *operand) {
                return in_run.contains(operand) && !split.contains(operand);
            };
            // A loop must not overtake an Extent, which its layers depend on without reading it.
            if (std::holds_alternative<Extent>(node->definition) ||
                std::ranges::any_of(operands_of(*node), waits_for_all)) {
                runs.emplace_back();
                in_run.clear();
            }
            if (split.empty()) continue;
            runs.back().push_back(node);
            in_run.insert(node);
        }
        return runs;
    }

    Dim image_bytes(const Node &layer) const {
        return floor_div(element_count(layer.shape), batch_.size) * size_of(layer.type);
    }

    /// With a free length it is found at run time, so that short sentences still share their weights.
    Dim images_in_cache(const Nodes &layers) const {
        const auto typical_bytes = [&](const Node *layer) { return image_bytes(*layer).typical(); };
        const Node *largest = *std::ranges::max_element(layers, {}, typical_bytes);
        return max(floor_div(budget_.part_bytes, max(image_bytes(*largest), 1)), 1);
    }

    /// The adjacent layers that save the most traffic: each tensor is no longer written to a far cache and read back,
    /// but the weights are fetched again for each chunk.
    Nodes best_stretch(const Nodes &layers) const {
        const int64_t images = images_in_cache(layers).typical();
        int64_t saved = 0, most_saved = 0;
        auto start = layers.begin(), best_start = start, best_end = start;
        for (auto layer = layers.begin(); layer != layers.end(); ++layer) {
            if (saved <= 0) saved = 0, start = layer;
            const Map *map = std::get_if<Map>(&(*layer)->definition);
            const bool is_a_move = map && !map->product && map->formula->op == Op::load; // and so often only a view
            if (!is_a_move) saved += 2 * images * image_bytes(**layer).typical();
            if (map && map->product && !Batch::has_own_weights(*map->product))
                saved -= bytes_of(*map->product->weights.node());
            if (saved > most_saved) most_saved = saved, best_start = start, best_end = layer + 1;
        }
        return {best_start, best_end};
    }

    void split(const Nodes &layers) {
        std::map<const Node *, int> inner_uses;
        bool has_product = false; // which may come with copies that change the layout
        for (const Node *layer : layers) {
            for (const Node *operand : operands_of(*layer)) inner_uses[operand]++;
            const Map *map = std::get_if<Map>(&layer->definition);
            has_product = has_product || (map && map->product);
        }
        // Products already take the rows of a plain matrix in bands.
        if (std::ranges::all_of(layers, [](const Node *layer) { return layer->shape.size() < 3; })) return;
        Dim most = images_in_cache(layers), count;
        if ((layers.size() < 2 && !has_product) || batch_.size.upper_bound() < 2 * most.typical()) return;

        if (batch_.size.constant() && most.constant()) {
            while (mod(batch_.size, most) != 0) most = most - 1;
            count = most;
        } else {
            // A free batch stays free, if only up to 2, so that kernels keep their names whether it is split or not.
            const Dim largest = min(batch_.size, most);
            count = Dim::symbol(fmt::format("_count{}", layers[0]->id),
                                {std::min<int64_t>(batch_.size.lower_bound(), 1),
                                 std::max<int64_t>(largest.upper_bound(), 2), largest.typical()});
        }
        Nodes needed = layers;
        std::erase_if(needed, [&](const Node *layer) { return inner_uses[layer] == uses_.at(layer); });
        LoopBuilder(graph_, batch_, count).build(layers, needed, most);
    }

    Graph &graph_;
    Batch batch_;
    CacheBudget budget_;
    std::map<const Node *, int> uses_;
};

} // namespace

void split_batch(Graph &graph, int64_t cache_bytes) {
    const auto input = std::ranges::max_element(graph.inputs, {}, [](const Port &port) { return port.tensor.rank(); });
    if (input == graph.inputs.end() || input->tensor.rank() < 2) return;
    const Dim size = input->tensor.shape()[0];
    if (size.upper_bound() > 1) Splitter(graph, size, CacheBudget(cache_bytes)).run();
}

} // namespace quench
