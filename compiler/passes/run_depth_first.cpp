#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"

#include <algorithm>
#include <ranges>

namespace quench {
namespace {

/// A tensor above the first size does not stay in L2 beside its neighbours. Parts aim for the second.
constexpr int64_t too_large = 384 * 1024, part_bytes = 192 * 1024, most_parts = 32;
constexpr int images = 0, rows = 2;

int64_t bytes_of(const Node &node) { return element_count(node.shape).typical() * size_of(node.type); }

/// The bytes of a tensor that no longer leave the cache if `size` of every `extent` positions are held at a time.
int64_t saving(const Node &node, int64_t size, int64_t extent) {
    return bytes_of(node) - std::max(bytes_of(node) * size / extent, part_bytes);
}

/// A run of positions along one axis.
struct Span {
    int64_t first, count;
};

/// The positions that a layer reads of `source` to compute `span`, if that is known and keeps to the same axis.
std::optional<Span> span_read(const Node &layer, const Node &source, int axis, Span span) {
    const Map &map = std::get<Map>(layer.definition);
    const std::optional<int64_t> extent = source.shape.size() == 4 ? source.shape[axis].constant() : std::nullopt;
    if (!extent || !map.indices[axis].atom()) return {};
    int64_t first = max_elements, last = -1;
    if (map.product && map.product->input.node() == &source) {
        const Window window = axis == rows ? map.product->windows[0] : Window{};
        first = span.first * window.stride - window.pad.typical();
        last = first + (span.count - 1) * window.stride + (window.taps - 1) * window.dilation;
    }
    const std::map<std::string, Dim> within = {{map.indices[axis].text(), span.first + Dim::index(span.count)}};
    for (const Formula &load : loads_of(&source, &layer)) {
        const std::optional<Dim> position = load->operands[axis].dim();
        if (!position || !position->depends_on(map.indices[axis])) return {};
        first = std::min(first, position->substitute(within).lower_bound());
        last = std::max(last, position->substitute(within).upper_bound());
    }
    first = std::max<int64_t>(first, 0);
    last = std::min(last, *extent - 1);
    return first <= last ? std::optional(Span{first, last - first + 1}) : std::nullopt;
}

class DepthFirst {
public:
    DepthFirst(Graph &graph, int axis) : graph_(graph), axis_(axis) {}

    void run() {
        const std::vector<Node *> nodes = graph_.live_nodes();
        for (const Port &output : graph_.outputs) uses_[output.tensor.node()]++;
        for (const Node *node : nodes) {
            for (const Node *operand : operands_of(*node)) uses_[operand]++;
        }
        for (Node *node : nodes | std::views::reverse) {
            if (is_layer(*node) && !chained_.contains(node)) split(*node);
        }
    }

private:
    bool is_layer(const Node &node) const {
        const Map *map = std::get_if<Map>(&node.definition);
        if (!map || node.is_constant || node.shape.size() != 4 || !node.shape[axis_].constant()) return false;
        const auto &product = map->product;
        return !product ||
               (product->channel_axis == 1 && product->windows.size() == 2 && product->windows[0].pad.constant());
    }

    /// The large layer that only `node` reads, if there is one.
    Node *source_of(const Node &node) const {
        for (Node *operand : operands_of(node)) {
            if (uses_.at(operand) == 1 && is_layer(*operand) && bytes_of(*operand) > too_large &&
                span_read(node, *operand, axis_, {0, node.shape[axis_].typical()})) {
                return operand;
            }
        }
        return nullptr;
    }

    /// The layers before `last` that are worth computing in parts, if it is computed in parts of `size`.
    std::vector<const Node *> chain_of(const Node &last, int64_t size) const {
        const int64_t extent = last.shape[axis_].typical();
        std::optional<Span> span = Span{extent / 2 - size / 2, size};
        std::vector<const Node *> chain;
        for (const Node *reader = &last; source_of(*reader); reader = chain.back()) {
            const Node *source = source_of(*reader);
            span = span_read(*reader, *source, axis_, *span);
            // Where windows overlap, each part computes some of its neighbours' rows again.
            if (!span || 100 * span->count * extent > 108 * size * source->shape[axis_].typical()) break;
            chain.push_back(source);
        }
        return chain;
    }

    /// The large inputs and outputs of the graph that a product needs a channels-last copy of.
    std::vector<const Node *> transposed_ports(const Node &layer) const {
        const std::optional<Product> &product = std::get<Map>(layer.definition).product;
        if (!product) return {};
        std::vector<const Node *> ports;
        if (std::holds_alternative<Input>(product->input->definition)) ports.push_back(product->input.node());
        if (std::ranges::any_of(graph_.outputs, [&](const Port &port) { return port.tensor.node() == &layer; }))
            ports.push_back(&layer);
        std::erase_if(ports, [](const Node *port) { return bytes_of(*port) <= 2 * too_large; });
        return ports;
    }

    void split(Node &last) {
        const int64_t extent = last.shape[axis_].typical();
        int64_t size = 0, most_saved = 0;
        for (int64_t parts = 2; parts <= std::min(extent, most_parts); parts++) {
            // Rows go in pairs, as depthwise kernels take them. Equal parts share their kernels.
            const int64_t unit = axis_ == rows ? 2 : 1, candidate = (extent + parts * unit - 1) / (parts * unit) * unit;
            int64_t saved = 0;
            for (const Node *layer : chain_of(last, candidate)) {
                saved += saving(*layer, candidate, extent);
            }
            for (const Node *port : transposed_ports(last)) saved += saving(*port, candidate, extent);
            if (extent % candidate != 0) saved -= saved / 8;
            if (saved > most_saved) size = candidate, most_saved = saved;
        }
        if (size == 0) return;
        for (const Node *layer : chain_of(last, size)) chained_.insert(layer);
        Concat whole{{}, axis_};
        for (int64_t first = 0; first < extent; first += size)
            whole.parts.push_back(compute(last, {first, std::min(size, extent - first)}));
        last.definition = std::move(whole);
    }

    static Shape shape_of(const Node &node, int axis, Span span) {
        Shape shape = node.shape;
        shape[axis] = span.count;
        return shape;
    }

    Tensor slice(Tensor whole, Span span) {
        return graph_.map(shape_of(*whole.node(), axis_, span), [&](std::vector<Dim> at) {
            at[axis_] = at[axis_] + span.first;
            return whole(at);
        });
    }

    /// A part of a layer, from parts of its operands.
    Tensor compute(const Node &layer, Span span) {
        std::map<const Node *, std::pair<Tensor, int64_t>> parts; // each with where it starts
        for (Node *operand : operands_of(layer)) {
            if (const std::optional<Span> read =
                    operand->is_constant ? std::nullopt : span_read(layer, *operand, axis_, span)) {
                parts[operand] = {chained_.contains(operand) ? compute(*operand, *read) : slice(Tensor(operand), *read),
                                  read->first};
            }
        }
        const Map &map = std::get<Map>(layer.definition);
        const auto element = [&](const std::vector<Dim> &at) {
            Indices position(at.begin(), at.end());
            position[axis_] = at[axis_] + span.first;
            return rewrite(substitute(map.formula, map.indices, position), [&](const Formula &load) {
                const auto part = parts.find(load->tensor);
                if (part == parts.end()) return load;
                Indices within = load->operands;
                within[axis_] = within[axis_] - part->second.second;
                return part->second.first(within);
            });
        };
        graph_.origins = layer.origins;
        if (!map.product) return graph_.map(shape_of(layer, axis_, span), element);
        Product product = *map.product;
        int64_t start = 0;
        if (const auto part = parts.find(product.input.node()); part != parts.end())
            std::tie(product.input, start) = part->second;
        if (axis_ == rows)
            product.windows[0].pad = product.windows[0].pad + start - span.first * product.windows[0].stride;
        else if (product.input.shape()[axis_] != span.count) // the epilogue may read more images of it
            product.input = slice(product.input, {span.first - start, span.count});
        return graph_.product(shape_of(layer, axis_, span), product,
                              [&](const Formula &, const auto &at) { return element(at); });
    }

    Graph &graph_;
    int axis_;
    std::map<const Node *, int> uses_;
    std::set<const Node *> chained_;
};

} // namespace

void run_depth_first(Graph &graph) {
    for (const int axis : {images, rows}) DepthFirst(graph, axis).run();
}

} // namespace quench
