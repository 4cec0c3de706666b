// Gives every tensor a place, and lists the calls that fill them.
//
// Copies are avoided three ways: a move that strides can express is a view of its source; a part of a concatenation
// is computed inside the whole; and an output is computed in the caller's buffer.
#include "compiler/kernels/kernel_list.h"
#include "compiler/kernels/layout.h"
#include "compiler/kernels/pad_groups.h"
#include "compiler/kernels/signature.h"
#include "compiler/passes/inliner.h"
#include "compiler/passes/passes.h"
#include "graph/error.h"
#include "graph/positions.h"

#include <set>
#include <utility>

namespace quench {
namespace {

using Space = Location::Space;

/// Placing a concatenation within another recurses, so one that holds this many levels is copied instead.
constexpr int deepest_nesting = 256;

bool is_dense(const Storage &storage, const Shape &shape) {
    return same_strides(storage.strides, dense_strides(shape), shape);
}

class Selector {
public:
    Selector(Graph &graph, const Target &target, const ScheduleOptions &options)
        : graph_(graph), target_(target), options_(options),
          kernels_(program_, target, options, [this](Tensor tensor) { return storage_of(tensor); }) {}

    Program run() {
        const std::vector<Node *> nodes = graph_.live_nodes();
        for (int i = 0; i < int(graph_.inputs.size()); i++) {
            const Tensor input = graph_.inputs[i].tensor;
            placed_[input.node()] = {{Space::input, i}, dense_strides(input.shape())};
        }
        for (int i = int(graph_.outputs.size()); i-- > 0;) output_index_[graph_.outputs[i].tensor.node()] = i;
        for (Node *node : nodes) note_wishes_of(*node);
        for (Node *node : nodes) {
            if (!node->is_constant && !in_loops_.contains(node)) storage_of(Tensor(node));
        }
        for (int i = 0; i < int(graph_.outputs.size()); i++) copy(graph_.outputs[i].tensor, output_storage(i));
        return std::move(program_);
    }

private:
    struct Part {
        Node *whole;
        int axis;
        Dim start;
    };

    Storage output_storage(int index) const {
        return {{Space::output, index}, dense_strides(graph_.outputs[index].tensor.shape())};
    }

    /// Whether a shape depends on no data.
    bool is_known_early(const Shape &shape) const {
        const Dim count = element_count(shape);
        return std::ranges::none_of(found_extents_, [&](const Dim &symbol) { return count.depends_on(symbol); });
    }

    void note_wishes_of(Node &node) {
        if (const auto *map = std::get_if<Map>(&node.definition); map && map->product) {
            wanted_innermost_.try_emplace(map->product->input.node(), map->product->channel_axis);
        } else if (const auto *routine = std::get_if<Routine>(&node.definition)) {
            for (const Tensor &input : routine->inputs) wanted_innermost_.try_emplace(input.node(), -1);
        } else if (const auto *concat = std::get_if<Concat>(&node.definition); concat && is_known_early(node.shape)) {
            Dim start = 0;
            for (const Tensor &part : concat->parts) {
                if (const int nesting = nesting_[part.node()]; nesting < deepest_nesting) {
                    parts_.try_emplace(part.node(), Part{&node, concat->axis, start});
                    nesting_[&node] = std::max(nesting_[&node], nesting + 1);
                }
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

    Storage storage_of(Tensor tensor) {
        if (const auto found = placed_.find(tensor.node()); found != placed_.end()) return found->second;
        graph_.origins = tensor->origins;
        if (!tensor.is_constant()) {
            Storage storage =
                std::visit([&](const auto &definition) { return lower(tensor, definition); }, tensor->definition);
            placed_[tensor.node()] = storage;
            // A part that could not be computed in place moves there at once, while it is in cache.
            if (parts_.contains(tensor.node()) && !output_index_.contains(tensor.node())) {
                moved_parts_.emplace(tensor.node(), copy(tensor, *destination_of(tensor.node(), innermost_of(tensor))));
            }
            return storage;
        }
        tensor.value();
        program_.constants.push_back(tensor->value);
        return placed_[tensor.node()] = {{Space::constant, int(program_.constants.size()) - 1},
                                         dense_strides(tensor.shape())};
    }

    Storage allocate(Type type, const Shape &shape, int innermost = -1) {
        program_.buffers.push_back(element_count(shape) * size_of(type));
        return {{Space::workspace, int(program_.buffers.size()) - 1}, dense_strides(shape, innermost)};
    }

    /// Where a tensor is needed in the end, if it is an output or a part. `innermost` is the axis it would like inside.
    std::optional<Storage> destination_of(Node *node, int innermost) {
        if (const auto output = output_index_.find(node); output != output_index_.end())
            return output_storage(output->second);
        const auto part = parts_.find(node);
        if (part == parts_.end()) return {};
        const Storage whole = place_whole(part->second.whole, innermost);
        return whole.shifted(part->second.start * whole.strides[part->second.axis], node->type);
    }

    Storage place(Node *node, int innermost) {
        if (const auto wanted = wanted_innermost_.find(node); wanted != wanted_innermost_.end())
            innermost = wanted->second;
        const std::optional<Storage> destination = destination_of(node, innermost);
        return destination ? *destination : allocate(node->type, node->shape, innermost);
    }

    Storage place_whole(Node *concat, int innermost) {
        if (!wholes_.contains(concat)) wholes_.emplace(concat, place(concat, innermost));
        return wholes_.at(concat);
    }

    Storage copy(Tensor tensor, const Storage &to) {
        if (same_place(storage_of(tensor), to, tensor.shape()) || element_count(tensor.shape()) == 0) return to;
        graph_.origins = tensor->origins;
        kernels_.add_map(*graph_.map(tensor.shape(), [&](const std::vector<Dim> &at) { return tensor(at); }).node(),
                         to);
        return to;
    }

    std::optional<Dim> address_of(const Formula &load) {
        std::vector<Dim> at;
        for (const Formula &index : load->operands) {
            const std::optional<Dim> dim = index.dim();
            if (!dim) return {};
            at.push_back(*dim);
        }
        return storage_of(Tensor(load->tensor)).address(at);
    }

    std::optional<Storage> view_of(Tensor tensor, const Map &map) {
        std::optional<Dim> offset = map.formula->tensor ? address_of(map.formula) : std::nullopt;
        if (!offset) return {};
        Storage view = storage_of(Tensor(map.formula->tensor));
        view.strides.clear();
        for (const Dim &index : map.indices) {
            const std::optional<Dim> stride = stride_along(*offset, index);
            if (!stride || !provably_at_most(0, *stride) || has_index(*stride)) return {};
            view.strides.push_back(*stride);
            offset = *offset - *stride * index;
        }
        return view.shifted(*offset, tensor.type());
    }

    Storage lower(Tensor tensor, const Map &map) {
        if (element_count(tensor.shape()) == 0) return place(tensor.node(), -1);
        if (map.product) return lower_layer(tensor, map.product->channel_axis);
        if (const std::optional<Storage> view = view_of(tensor, map)) return *view;
        const auto strides_of = [&](Tensor operand) { return storage_of(operand).strides; };
        Storage storage = place(tensor.node(), natural_innermost(map, tensor.shape(), strides_of));
        if (Node *operand = interleaved_operand(map, storage.strides, strides_of)) {
            // Two kernels with vectors beat one with gathers: a transposition, and then the interleaving of planes.
            const Tensor whole(operand);
            const Storage planes = copy(whole, allocate(whole.type(), whole.shape()));
            const Storage original = std::exchange(placed_.at(operand), planes);
            kernels_.add_map(*tensor.node(), storage);
            placed_.at(operand) = original;
        } else {
            kernels_.add_map(*tensor.node(), storage);
        }
        return storage;
    }

    Storage lower_layer(Tensor layer, int channel_axis) {
        const std::string signature = product_signature(*layer.node());
        KnobSetter knob(options_.choice_for(signature).knobs);
        const std::optional<Tensor> padded = with_padded_groups(graph_, *layer.node(), target_, knob);
        if (!padded) return lower_product(layer, signature, knob);
        placed_[padded->node()] = lower_product(*padded, signature, knob);
        graph_.origins = layer->origins;
        Storage storage = place(layer.node(), channel_axis);
        kernels_.add_map(*without_group_padding(graph_, *layer.node(), *padded).node(), storage);
        return storage;
    }

    Storage lower_product(Tensor tensor, const std::string &signature, KnobSetter &knob) {
        const Product &product = std::get<Map>(tensor->definition).product.value();
        const int axis = product.channel_axis;
        Storage input = storage_of(product.input);
        if (!reads_input_in_place(product, input, target_)) {
            const auto [entry, is_new] = channels_last_.try_emplace({product.input.node(), axis});
            if (is_new)
                entry->second = copy(product.input, allocate(product.input.type(), product.input.shape(), axis));
            input = entry->second;
        }
        graph_.origins = tensor->origins;
        ProductPlan plan =
            plan_product(graph_, product, tensor.shape(), input, target_, options_.optimize_size, knob);
        for (const Tensor packed : {plan.weights, plan.bias}) {
            // Not even as a view: kernels count on the packed order.
            if (packed.is_constant() || !std::holds_alternative<Map>(packed->definition)) continue;
            kernels_.add_map(*packed.node(), placed_[packed.node()] = allocate(packed.type(), packed.shape()));
        }

        Shape padded = tensor.shape();
        padded[axis] = plan.channels;
        graph_.require_at_most(element_count(padded), max_elements,
                               fmt::format("a product of shape {}, with its channels padded to {}, has more than the "
                                           "limit of {} elements",
                                           text_of(tensor.shape()), plan.channels.text(), max_elements));
        const std::optional<int64_t> excess = (plan.channels - tensor.shape()[axis]).constant();
        std::optional<Storage> output = excess ? destination_of(tensor.node(), axis) : std::nullopt;
        if (output && output->strides[axis] == 1)
            plan.spec.unstored_channels = int(*excess);
        else
            output = allocate(tensor.type(), padded, axis);
        kernels_.add_product(*tensor.node(), plan, input, *output, signature, knob);
        return *output;
    }

    /// The axis that is contiguous where a tensor lies, or -1.
    int innermost_of(Tensor tensor) {
        for (int axis = tensor.rank(); axis-- > 0;) {
            if (tensor.shape()[axis].typical() >= 4 && storage_of(tensor).strides[axis] == 1) return axis;
        }
        return -1;
    }

    /// Copies a part into its whole, unless it is there already.
    void join(Tensor part, const Storage &whole, int axis, const Dim &start) {
        const Storage place = whole.shifted(start * whole.strides[axis], part.type());
        const auto moved = moved_parts_.find(part.node());
        if (moved == moved_parts_.end() || !same_place(moved->second, place, part.shape())) copy(part, place);
    }

    Storage lower(Tensor tensor, const Concat &concat) {
        Storage whole = place_whole(tensor.node(), innermost_of(concat.parts.front()));
        Dim start = 0;
        for (const Tensor &part : concat.parts) {
            join(part, whole, concat.axis, start);
            start = start + part.shape()[concat.axis];
        }
        return whole;
    }

    Storage lower(Tensor tensor, const Loop &loop) {
        for (const Tensor &read : loop.reads) {
            if (!read.is_constant()) storage_of(read);
        }
        const int from = int(program_.calls.size());
        for (Node *node : graph_.nodes_between(loop.reads, loop.results)) {
            if (!node->is_constant) storage_of(Tensor(node));
        }
        for (Node *whole : gathered_[tensor.node()]) {
            const Gathered &gathered = std::get<Gathered>(whole->definition);
            join(gathered.result, place_whole(whole, innermost_of(gathered.result)), 0, gathered.start);
        }
        const Chunks &chunks = loop.chunks;
        for (Call &call : std::span(program_.calls).subspan(from)) {
            for (Dim *work : {&call.multiply_adds, &call.bytes_moved})
                *work = floor_div(*work * chunks.total, chunks.count);
        }
        program_.calls.push_back({Call::Repeat{from, chunks}});
        return {};
    }

    Storage lower(Tensor tensor, const Gathered &gathered) {
        storage_of(gathered.loop);
        return wholes_.at(tensor.node());
    }

    Storage lower(Tensor tensor, const Routine &routine) {
        Call call{Call::RunRoutine{routine.name}, {}, routine.scalars, element_count(tensor.shape()), tensor->origins};
        for (const Tensor &input : routine.inputs) {
            const Storage storage = storage_of(input);
            call.buffers.push_back(
                (is_dense(storage, input.shape()) ? storage : copy(input, allocate(input.type(), input.shape())))
                    .location);
        }
        const std::optional<Storage> destination = destination_of(tensor.node(), -1);
        Storage output = destination && is_dense(*destination, tensor.shape())
                             ? *destination
                             : allocate(tensor.type(), tensor.shape());
        call.buffers.push_back(output.location);
        call.buffers.push_back(allocate(Type::u8, {routine.scratch_bytes}).location);
        program_.calls.push_back(std::move(call));
        return output;
    }

    Storage lower(Tensor tensor, const Extent &extent) {
        return inspect(Call::SetExtent{extent.symbol, extent.bound}, extent.count, tensor);
    }
    Storage lower(Tensor tensor, const Check &check) { return inspect(Call::CheckTrue{}, check.condition, tensor); }

    Storage inspect(decltype(Call::action) action, Tensor scalar, Tensor node) {
        Storage storage = storage_of(scalar);
        program_.calls.push_back({std::move(action), {storage.location}, {}, 1, node->origins});
        return storage;
    }

    static Storage lower(Tensor /*tensor*/, const auto & /*definition*/) {
        internal_error("an input or constant has no place");
    }

    Graph &graph_;
    const Target &target_;
    const ScheduleOptions &options_;
    Program program_;
    KernelList kernels_;
    std::map<Node *, int> output_index_, wanted_innermost_, nesting_;
    std::map<Node *, Part> parts_;
    std::vector<Dim> found_extents_;
    std::set<Node *> in_loops_;
    std::map<Node *, std::vector<Node *>> gathered_; ///< by loop
    std::map<Node *, Storage> placed_, wholes_, moved_parts_;
    std::map<std::pair<Node *, int>, Storage> channels_last_;
};

} // namespace

Program select_kernels(Graph &graph, const Target &target, const ScheduleOptions &options,
                       const PassObserver &observe) {
    run_passes(graph, options, observe);
    return Selector(graph, target, options).run();
}

} // namespace quench
