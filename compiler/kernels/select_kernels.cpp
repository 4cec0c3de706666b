// Lists the calls that fill each tensor. A move that strides can express needs none: it is a view of its source.
#include "compiler/kernels/fill_vectors.h"
#include "compiler/kernels/kernel_list.h"
#include "compiler/kernels/layout.h"
#include "compiler/kernels/packing.h"
#include "compiler/kernels/placement.h"
#include "compiler/kernels/signature.h"
#include "compiler/kernels/winograd_forms.h"
#include "compiler/passes/passes.h"
#include "graph/error.h"
#include "graph/rewrite.h"

namespace quench {
namespace {

using Space = Location::Space;

class Selector {
public:
    Selector(Graph &graph, const Target &target, const ScheduleOptions &options)
        : graph_(graph), target_(target), options_(options), places_(graph, program_),
          kernels_(program_, target, options, [this](Tensor tensor) { return storage_of(tensor); }),
          unstored_(moved_weights(graph)) {}

    Program run() {
        for (int i = 0; i < int(graph_.inputs.size()); i++) {
            const Tensor input = graph_.inputs[i].tensor;
            placed_[input.node()] = {{Space::input, i}, dense_strides(input.shape())};
        }
        for (Node *node : graph_.live_nodes()) {
            if (!node->is_constant && !places_.is_in_loop(node) && !unstored_.contains(node)) storage_of(Tensor(node));
        }
        for (int i = 0; i < int(graph_.outputs.size()); i++) copy(graph_.outputs[i].tensor, places_.output(i));
        return std::move(program_);
    }

private:
    Storage storage_of(Tensor tensor) {
        if (const auto found = placed_.find(tensor.node()); found != placed_.end()) return found->second;
        graph_.origins = tensor->origins;
        if (!tensor.is_constant()) {
            Storage storage =
                std::visit([&](const auto &definition) { return lower(tensor, definition); }, tensor->definition);
            placed_[tensor.node()] = storage;
            // A part that could not be computed in place moves there at once, while it is in cache.
            if (places_.is_part(tensor.node())) {
                moved_parts_.emplace(tensor.node(),
                                     copy(tensor, *places_.destination_of(tensor.node(), innermost_of(tensor))));
            }
            return storage;
        }
        tensor.value();
        program_.constants.push_back(tensor->value);
        return placed_[tensor.node()] = {{Space::constant, int(program_.constants.size()) - 1},
                                         dense_strides(tensor.shape())};
    }

    Storage copy(Tensor tensor, const Storage &to) {
        if (same_place(storage_of(tensor), to, tensor.shape()) || element_count(tensor.shape()) == 0) return to;
        graph_.origins = tensor->origins;
        kernels_.add_map(*identity(tensor).node(), to);
        return to;
    }

    Tensor identity(Tensor tensor) {
        return graph_.map(tensor.shape(), [&](const std::vector<Dim> &at) { return tensor(at); });
    }

    /// A copy in the workspace with that axis contiguous, which all its readers share.
    Tensor laid_out(Tensor tensor, int innermost) {
        Tensor &twin = layouts_[{tensor.node(), innermost}];
        if (!twin) {
            twin = identity(tensor);
            placed_[twin.node()] = copy(tensor, places_.allocate(tensor.type(), tensor.shape(), innermost));
        }
        return twin;
    }

    /// Gives a map a kernel of its own, and a place in the workspace with that axis contiguous.
    void compute(Tensor map, int innermost = -1) {
        kernels_.add_map(*map.node(), placed_[map.node()] = places_.allocate(map.type(), map.shape(), innermost));
    }

    /// The input as a product's kernel can read it.
    Tensor channels_last(const Product &product) {
        return reads_input_in_place(product, storage_of(product.input), target_)
                   ? product.input
                   : laid_out(product.input, product.channel_axis);
    }

    Storage lower(Tensor tensor, const Map &map) {
        if (element_count(tensor.shape()) == 0) return places_.place(tensor.node(), -1);
        if (map.product) return lower_layer(tensor, *map.product);
        if (Node *source = moved_by(*tensor.node())) {
            if (const std::optional<Storage> view = view_of(map, storage_of(Tensor(source)))) return *view;
        }
        const auto strides_of = [&](Tensor operand) { return storage_of(operand).strides; };
        Storage storage = places_.place(tensor.node(), natural_innermost(map, tensor.shape(), strides_of));
        if (const std::optional<int> axis = axis_across(map, tensor.shape(), storage.strides, strides_of))
            storage = places_.allocate(tensor.type(), tensor.shape(), *axis);
        Node kernel = *tensor.node();
        if (const std::optional<Relayout> gathered =
                gathered_operand(map, tensor.shape(), storage.strides, strides_of)) {
            // Two kernels with vectors beat one with gathers: a transposition, and then the map.
            const Tensor twin = laid_out(Tensor(gathered->operand), gathered->innermost);
            std::get<Map>(kernel.definition).formula = rewrite(map.formula, [&](const Formula &part) {
                return part->tensor == gathered->operand ? twin(part->operands) : part;
            });
        }
        kernels_.add_map(kernel, storage);
        return storage;
    }

    Storage lower_layer(Tensor layer, const Product &product) {
        const int channel_axis = product.channel_axis;
        KnobSetter knob(options_.choice_for(product_signature(*layer.node())).knobs);
        // Folding widens the weights, and leaves no window that Winograd takes.
        const bool may_fold = !options_.optimize_size && !(knob.is_wanted("winograd") && is_plain_3x3(product));
        if (const auto folded = may_fold ? with_folded_pixels(graph_, *layer.node(), target_) : std::nullopt) {
            Storage storage = places_.allocate(layer.type(), folded->layer.shape(), channel_axis);
            lower_product(folded->layer, layer, knob, storage);
            storage.strides.back() = floor_div(storage.strides.back(), folded->pixels);
            return storage;
        }
        std::optional<OtherForm> form = with_padded_groups(graph_, *layer.node(), target_, knob);
        if (!form && !options_.optimize_size)
            form = with_plain_window(graph_, *layer.node(), [&] { return channels_last(product); }, target_, knob);
        if (!form) return lower_product(layer, layer, knob);
        if (form->copy_by_pixels) compute(form->copy_by_pixels, channel_axis);
        Storage computed = placed_[form->layer.node()] = lower_product(form->layer, layer, knob);
        if (form->result == form->layer) return computed;
        graph_.origins = layer->origins;
        Storage storage = places_.place(layer.node(), channel_axis);
        if (form->result_moves_pixels && storage.strides[channel_axis] != 1)
            storage = places_.allocate(layer.type(), layer.shape(), channel_axis);
        kernels_.add_map(*form->result.node(), storage);
        return storage;
    }

    /// `tensor` is `layer` or another form of it. An `output` must be channels last, for a fixed number of them.
    Storage lower_product(Tensor tensor, Tensor layer, KnobSetter &knob, std::optional<Storage> output = {}) {
        const Product &product = product_of(*tensor.node());
        const int axis = product.channel_axis;
        const Storage input = storage_of(channels_last(product));
        const bool is_inlined = unstored_.contains(product.weights.node()) && !placed_.contains(product.weights.node());
        const bool has_place = !product.weights.is_constant() && !is_inlined;
        const auto weights = has_place ? std::optional(storage_of(product.weights)) : std::nullopt;
        graph_.origins = tensor->origins;
        ProductPlan plan =
            plan_product(graph_, product, tensor.shape(), input, weights, target_, options_.optimize_size, knob);
        if (is_inlined) inline_weights(plan.weights, product.weights);
        for (const Tensor packed : {plan.weights, plan.bias}) {
            // Not even as a view: kernels count on the packed order.
            if (!packed.is_constant() && packed != product.weights && std::holds_alternative<Map>(packed->definition))
                compute(packed);
        }

        Shape padded = tensor.shape();
        padded[axis] = plan.channels;
        graph_.require_at_most(element_count(padded), max_elements,
                               fmt::format("a product of shape {}, with its channels padded to {}, has more than the "
                                           "limit of {} elements",
                                           text_of(tensor.shape()), plan.channels.text(), max_elements));
        const int64_t excess = (plan.channels - tensor.shape()[axis]).constant().value_or(max_elements);
        if (excess < plan.spec.lanes && !output && tensor.shape() == layer.shape())
            output = places_.destination_of(layer.node(), axis);
        if (output && output->strides[axis] == 1)
            plan.spec.unstored_channels = int(excess);
        else
            output = places_.allocate(tensor.type(), padded, axis);
        kernels_.add_product(*tensor.node(), plan, input, *output, *layer.node(), knob);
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
        Storage whole = places_.place_whole(tensor.node(), innermost_of(concat.parts.front()));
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
        for (Node *whole : places_.gathered_from(tensor.node())) {
            const Gathered &gathered = std::get<Gathered>(whole->definition);
            join(gathered.result, places_.place_whole(whole, innermost_of(gathered.result)), 0, gathered.start);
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
        return places_.place_whole(tensor.node(), -1);
    }

    Storage lower(Tensor tensor, const Routine &routine) {
        Call call{Call::RunRoutine{routine.name}, {}, routine.scalars, element_count(tensor.shape()), tensor->origins};
        for (const Tensor &input : routine.inputs) {
            const Storage storage = storage_of(input);
            call.buffers.push_back(
                (storage.is_dense(input.shape()) ? storage : copy(input, places_.allocate(input.type(), input.shape())))
                    .location);
        }
        const std::optional<Storage> destination = places_.destination_of(tensor.node(), -1);
        Storage output = destination && destination->is_dense(tensor.shape())
                             ? *destination
                             : places_.allocate(tensor.type(), tensor.shape());
        call.buffers.push_back(output.location);
        call.buffers.push_back(places_.allocate(Type::u8, {routine.scratch_bytes}).location);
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
    Placement places_;
    KernelList kernels_;
    std::set<Node *> unstored_; ///< unless something else asks for them
    std::map<Node *, Storage> placed_, moved_parts_;
    std::map<std::pair<Node *, int>, Tensor> layouts_;
};

} // namespace

Program select_kernels(Graph &graph, const Target &target, const ScheduleOptions &options,
                       const PassObserver &observe) {
    run_passes(graph, target, options, observe);
    return Selector(graph, target, options).run();
}

} // namespace quench
