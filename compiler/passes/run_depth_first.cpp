#include "compiler/passes/cache_budget.h"
#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/rewrite.h"
#include "schedules/rule_terms.h"
#include "schedules/rules.h"

#include <algorithm>
#include <ranges>

namespace quench {
namespace {

constexpr int64_t most_parts = 32;
constexpr int rows = 2;
/// About as many take as long as writing a byte to the third cache and reading it back.
constexpr double multiplies_for_a_byte = 16;

/// A run of rows.
struct Span {
    int64_t first, count;
};

/// The rows that a layer reads of `source` to compute `span`, if that is known.
std::optional<Span> span_read(const Node &layer, const Node &source, Span span) {
    const Map &map = std::get<Map>(layer.definition);
    const std::optional<int64_t> extent = source.shape.size() == 4 ? source.shape[rows].constant() : std::nullopt;
    if (!extent || !map.indices[rows].atom()) return {};
    int64_t first = max_elements, last = -1;
    if (map.product && map.product->input.node() == &source) {
        const Window &window = map.product->windows[0];
        first = span.first * window.stride - window.pad.typical();
        last = first + (span.count - 1) * window.stride + (window.taps - 1) * window.dilation;
    }
    const std::map<std::string, Dim> within = {{map.indices[rows].text(), span.first + Dim::index(span.count)}};
    for (const Formula &load : loads_of(&source, &layer)) {
        const std::optional<Dim> position = load->operands[rows].dim();
        if (!position || !position->depends_on(map.indices[rows])) return {};
        first = std::min(first, position->substitute(within).lower_bound());
        last = std::max(last, position->substitute(within).upper_bound());
    }
    first = std::max<int64_t>(first, 0);
    last = std::min(last, *extent - 1);
    return first <= last ? std::optional(Span{first, last - first + 1}) : std::nullopt;
}

class DepthFirst {
public:
    DepthFirst(Graph &graph, const Target &target, CacheBudget budget)
        : graph_(graph), target_(target), budget_(budget) {}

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
    /// The bytes of a tensor that no longer leave the cache if `size` of every `extent` rows are held at a time.
    int64_t saving(const Node &node, int64_t size, int64_t extent) const {
        return bytes_of(node) - std::max(bytes_of(node) * size / extent, budget_.part_bytes);
    }

    /// What it costs, as bytes that leave the cache, to compute a layer as `parts` of `height` rows. Parts overlap, may
    /// fit Winograd's tiles badly or be too thin for them, and each fetch large weights again.
    int64_t waste(const Node &layer, int64_t height, double parts) const {
        const std::optional<Product> &product = std::get<Map>(layer.definition).product;
        if (!product) return 0;
        const int64_t width = layer.shape[3].typical(), all = layer.shape[rows].typical();
        const auto effort = [&](int64_t count) {
            const bool is_winograd = is_plain_3x3(*product) && winograd_pays(target_, *product, {count, width});
            return is_winograd ? 0.7 * double(4 * ceil_of(count, 4)) : double(count);
        };
        const auto row_work =
            double(element_count(product->weights.shape()).typical() * layer.shape[0].typical() * width);
        const int64_t weights = bytes_of(*product->weights.node());
        return int64_t(std::max(effort(height) * parts - effort(all), 0.0) * row_work / multiplies_for_a_byte +
                       (weights > budget_.too_large ? double(weights) * (parts - 1) : 0));
    }

    static bool is_layer(const Node &node) {
        const Map *map = std::get_if<Map>(&node.definition);
        if (!map || node.is_constant || node.shape.size() != 4 || !node.shape[rows].constant()) return false;
        // Each part would compute all of such a stage again.
        const auto spans_all_rows = [&](const Formula &part) {
            return is_stage(part->op) && !free_indices(part).contains(map->indices[rows].text());
        };
        if (contains(map->formula, spans_all_rows)) return false;
        const auto &product = map->product;
        return !product ||
               (product->channel_axis == 1 && product->windows.size() == 2 && product->windows[0].pad.constant());
    }

    /// The large layer that only `node` reads, if there is one.
    Node *source_of(const Node &node) const {
        for (Node *operand : operands_of(node)) {
            if (uses_.at(operand) == 1 && is_layer(*operand) && !sliced_by(*operand) &&
                bytes_of(*operand) > budget_.too_large && span_read(node, *operand, {0, node.shape[rows].typical()})) {
                return operand;
            }
        }
        return nullptr;
    }

    struct Chain {
        std::vector<const Node *> layers;
        int64_t saved = 0;
    };

    /// The layers before `last` that are worth computing in parts, if it is computed in parts of `size`.
    Chain chain_of(const Node &last, int64_t size) const {
        const int64_t extent = last.shape[rows].typical();
        const double parts = double(extent) / double(size);
        // A part at an edge reads no more than the middle one, unless padding wraps around.
        std::vector<Span> spans = {{0, size}, {extent / 2 - size / 2, size}, {extent - size, size}};
        Chain chain{{}, -waste(last, size, parts)};
        for (const Node *reader = &last; source_of(*reader); reader = chain.layers.back()) {
            const Node *source = source_of(*reader);
            std::vector<Span> reads;
            for (const Span &span : spans) {
                if (const std::optional<Span> read = span_read(*reader, *source, span)) reads.push_back(*read);
            }
            if (reads.empty()) break;
            spans = reads;
            const int64_t height = std::ranges::max(spans, {}, &Span::count).count;
            // Where windows overlap, each part computes some of its neighbours' rows again.
            if (100 * height * extent > 108 * size * source->shape[rows].typical()) break;
            const int64_t saved = saving(*source, size, extent) - waste(*source, height, parts);
            if (saved < 0) break;
            chain.layers.push_back(source);
            chain.saved += saved;
        }
        return chain;
    }

    /// The large inputs and outputs of the graph that a product needs a channels-last copy of. Beside long sums the
    /// copies cost little, and parts would only leave the product fewer pixels for its weights.
    std::vector<const Node *> transposed_ports(const Node &layer) const {
        const std::optional<Product> &product = std::get<Map>(layer.definition).product;
        if (!product || element_count(product->weights.shape()).typical() > 128 * layer.shape[1].typical()) return {};
        std::vector<const Node *> ports;
        const Node *input = product->input.node(), *whole = sliced_by(*input);
        if (std::holds_alternative<Input>((whole ? whole : input)->definition)) ports.push_back(input);
        const auto is_the_layer = [&](const Port &port) {
            const auto *gathered = std::get_if<Gathered>(&port.tensor->definition);
            return (gathered ? gathered->result : port.tensor).node() == &layer;
        };
        if (std::ranges::any_of(graph_.outputs, is_the_layer)) ports.push_back(&layer);
        std::erase_if(ports, [&](const Node *port) { return bytes_of(*port) <= 2 * budget_.too_large; });
        return ports;
    }

    /// The bytes of `source` that parts of `size` rows read more than once.
    static int64_t repeated_bytes(const Node &layer, const Node &source, int64_t size) {
        const int64_t extent = layer.shape[rows].typical();
        const std::optional<Span> read = span_read(layer, source, {extent / 2 - size / 2, size});
        return read ? std::max<int64_t>(bytes_of(source) * read->count * extent / size / source.shape[rows].typical() -
                                            bytes_of(source),
                                        0)
                    : 0;
    }

    void split(Node &last) {
        const int64_t extent = last.shape[rows].typical();
        int64_t size = 0, most_saved = 0;
        for (int64_t parts = 2; parts <= std::min(extent, most_parts); parts++) {
            // Rows go in pairs, as depthwise kernels take them. Equal parts share their kernels.
            const int64_t candidate = (extent + 2 * parts - 1) / (2 * parts) * 2;
            int64_t saved = chain_of(last, candidate).saved;
            for (const Node *port : transposed_ports(last))
                saved += saving(*port, candidate, extent) - repeated_bytes(last, *port, candidate);
            if (extent % candidate != 0) saved -= saved / 8;
            if (saved > most_saved) size = candidate, most_saved = saved;
        }
        if (size == 0) return;
        for (const Node *layer : chain_of(last, size).layers) chained_.insert(layer);
        Concat whole{{}, rows};
        for (int64_t first = 0; first < extent; first += size)
            whole.parts.push_back(compute(last, {first, std::min(size, extent - first)}));
        last.definition = std::move(whole);
    }

    static Shape shape_of(const Node &node, Span span) {
        Shape shape = node.shape;
        shape[rows] = span.count;
        return shape;
    }

    Tensor slice(Tensor whole, Span span) {
        return graph_.map(shape_of(*whole.node(), span), [&](std::vector<Dim> at) {
            at[rows] = at[rows] + span.first;
            return whole(at);
        });
    }

    /// A part of a layer, from parts of its operands.
    Tensor compute(const Node &layer, Span span) {
        std::map<const Node *, std::pair<Tensor, int64_t>> parts; // each with where it starts
        for (Node *operand : operands_of(layer)) {
            if (const std::optional<Span> read =
                    operand->is_constant ? std::nullopt : span_read(layer, *operand, span)) {
                parts[operand] = {chained_.contains(operand) ? compute(*operand, *read) : slice(Tensor(operand), *read),
                                  read->first};
            }
        }
        const Map &map = std::get<Map>(layer.definition);
        const auto element = [&](const std::vector<Dim> &at) {
            Indices position(at.begin(), at.end());
            position[rows] = at[rows] + span.first;
            return rewrite(map.element_at(position), [&](const Formula &load) {
                const auto part = parts.find(load->tensor);
                if (part == parts.end()) return load;
                Indices within = load->operands;
                within[rows] = within[rows] - part->second.second;
                return part->second.first(within);
            });
        };
        graph_.origins = layer.origins;
        if (!map.product) return graph_.map(shape_of(layer, span), element);
        Product product = *map.product;
        int64_t start = 0;
        if (const auto part = parts.find(product.input.node()); part != parts.end())
            std::tie(product.input, start) = part->second;
        product.windows[0].pad = product.windows[0].pad + start - span.first * product.windows[0].stride;
        return graph_.product(shape_of(layer, span), product,
                              [&](const Formula &, const auto &at) { return element(at); });
    }

    Graph &graph_;
    const Target &target_;
    CacheBudget budget_;

    std::map<const Node *, int> uses_;
    std::set<const Node *> chained_;
};

} // namespace

void run_depth_first(Graph &graph, const Target &target, int64_t cache_bytes) {
    DepthFirst(graph, target, CacheBudget(cache_bytes)).run();
}

} // namespace quench
