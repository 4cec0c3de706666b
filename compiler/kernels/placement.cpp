#include "compiler/kernels/placement.h"

#include "compiler/passes/inliner.h"

#include <algorithm>

namespace quench {
namespace {

/// Placing a tensor within another recurses, so one that holds this many levels is copied instead.
constexpr int deepest_nesting = 256;

} // namespace

Placement::Placement(const Graph &graph, Program &program) : graph_(graph), program_(program) {
    for (int i = int(graph.outputs.size()); i-- > 0;) output_index_[graph.outputs[i].tensor.node()] = i;
    for (Node *node : graph.live_nodes()) note_wishes_of(*node);
}

void Placement::note_wishes_of(Node &node) {
    if (const auto *map = std::get_if<Map>(&node.definition); map && map->product) {
        wanted_innermost_.try_emplace(map->product->input.node(), map->product->channel_axis);
    } else if (Node *source = moved_by(node)) {
        if (element_count(source->shape) == element_count(node.shape) && nest(source, &node))
            whole_moves_.try_emplace(source, &node);
    } else if (const auto *routine = std::get_if<Routine>(&node.definition)) {
        for (const Tensor &input : routine->inputs) wanted_innermost_.try_emplace(input.node(), -1);
    } else if (const auto *concat = std::get_if<Concat>(&node.definition); concat && is_known_early(node.shape)) {
        Dim start = 0;
        for (const Tensor &part : concat->parts) {
            if (nest(part.node(), &node)) parts_.try_emplace(part.node(), Part{&node, concat->axis, start});
            start = start + part.shape()[concat->axis];
        }
    } else if (const auto *extent = std::get_if<Extent>(&node.definition)) {
        found_extents_.push_back(extent->symbol);
    } else if (const auto *gathered = std::get_if<Gathered>(&node.definition)) {
        parts_.try_emplace(gathered->result.node(), Part{&node, 0, gathered->start});
        gathered_[gathered->loop.node()].push_back(&node);
    } else if (const auto *loop = std::get_if<Loop>(&node.definition)) {
        for (Node *inner : graph_.nodes_between(loop->reads, loop->results)) {
            in_loops_.insert(inner);
            const auto wanted = wanted_innermost_.find(inner);
            if (Node *whole = sliced_by(*inner); whole && wanted != wanted_innermost_.end())
                wanted_innermost_.try_emplace(whole, wanted->second);
        }
    }
}

/// Whether a shape depends on no data.
bool Placement::is_known_early(const Shape &shape) const {
    const Dim count = element_count(shape);
    return std::ranges::none_of(found_extents_, [&](const Dim &symbol) { return count.depends_on(symbol); });
}

/// Counts a level of nesting, unless it is one too many.
bool Placement::nest(Node *inner, Node *outer) {
    if (nesting_[inner] >= deepest_nesting) return false;
    nesting_[outer] = std::max(nesting_[outer], nesting_[inner] + 1);
    return true;
}

Storage Placement::output(int index) const {
    return {{Location::Space::output, index}, dense_strides(graph_.outputs[index].tensor.shape())};
}

Storage Placement::allocate(Type type, const Shape &shape, int innermost) {
    program_.buffers.push_back(element_count(shape) * size_of(type));
    return {{Location::Space::workspace, int(program_.buffers.size()) - 1}, dense_strides(shape, innermost)};
}

std::optional<Storage> Placement::destination_of(Node *node, int innermost) {
    if (const auto index = output_index_.find(node); index != output_index_.end()) return output(index->second);
    const auto part = parts_.find(node);
    if (part == parts_.end()) return destination_behind_move(node, innermost);
    const Storage whole = place_whole(part->second.whole, innermost);
    return whole.shifted(part->second.start * whole.strides[part->second.axis], node->type);
}

/// That of a move which, if `node` lies densely with `innermost` inside, leaves every element where it is.
std::optional<Storage> Placement::destination_behind_move(Node *node, int innermost) {
    const auto found = whole_moves_.find(node);
    if (found == whole_moves_.end() || is_in_loop(node) != is_in_loop(found->second)) return {};
    Node *move = found->second;
    const Storage dense{{}, dense_strides(node->shape, innermost)};
    const std::optional<Storage> view = view_of(std::get<Map>(move->definition), dense);
    if (!view || !view->is_dense(move->shape)) return {};
    const std::optional<Storage> destination = destination_of(move, -1);
    if (!destination || !destination->is_dense(move->shape)) return {};
    return Storage{destination->location, dense.strides};
}

Storage Placement::place(Node *node, int innermost) {
    if (const auto wanted = wanted_innermost_.find(node); wanted != wanted_innermost_.end()) innermost = wanted->second;
    const std::optional<Storage> destination = destination_of(node, innermost);
    return destination ? *destination : allocate(node->type, node->shape, innermost);
}

Storage Placement::place_whole(Node *whole, int innermost) {
    if (!wholes_.contains(whole)) wholes_.emplace(whole, place(whole, innermost));
    return wholes_.at(whole);
}

} // namespace quench
