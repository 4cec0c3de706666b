// Edits that keep a model well formed enough to get past the first checks. libprotobuf-mutator needs reflection, which
// lite protobuf lacks, and would know nothing of edges or shapes.
#include "graph/type.h"
#include "importer/element_type.h"
#include "importer/registry.h"
#include "importer/schemas.h"
#include "tests/fuzz/targets/targets.h"

#include <onnx/defs/schema.h>

#include <cmath>
#include <random>

namespace quench::fuzzing {
namespace {

using Attribute = onnx::AttributeProto;
using onnx::GraphProto;
using onnx::NodeProto;
using onnx::TensorProto;

constexpr int64_t largest_constant = 2048;

void add_graphs(GraphProto &graph, std::vector<GraphProto *> &graphs) {
    graphs.push_back(&graph);
    for (NodeProto &node : *graph.mutable_node()) {
        for (Attribute &attribute : *node.mutable_attribute()) {
            if (attribute.has_g()) add_graphs(*attribute.mutable_g(), graphs);
        }
    }
}

/// A graph and all those within it.
std::vector<GraphProto *> graphs_in(GraphProto &graph) {
    std::vector<GraphProto *> graphs;
    add_graphs(graph, graphs);
    return graphs;
}

/// Calls `see` wherever a tensor is named.
void for_each_name(GraphProto &outermost, const std::function<void(std::string &)> &see) {
    for (GraphProto *graph : graphs_in(outermost)) {
        for (auto &input : *graph->mutable_input()) see(*input.mutable_name());
        for (auto &output : *graph->mutable_output()) see(*output.mutable_name());
        for (auto &constant : *graph->mutable_initializer()) see(*constant.mutable_name());
        for (NodeProto &node : *graph->mutable_node()) {
            for (std::string &name : *node.mutable_input()) see(name);
            for (std::string &name : *node.mutable_output()) see(name);
        }
    }
}

auto &dims_of(onnx::ValueInfoProto &value) {
    return *value.mutable_type()->mutable_tensor_type()->mutable_shape()->mutable_dim();
}

/// Repeats or cuts a constant's bytes to suit its type and shape.
void refill(TensorProto &tensor) {
    double count = 1;
    for (const int64_t extent : tensor.dims()) count *= double(extent);
    if (std::isnan(count) || count < 0 || count > largest_constant) return;
    try {
        const ElementType element = element_type_of(tensor.data_type());
        const int bits = element.narrow_bits ? element.narrow_bits : 8 * size_of(element.type);
        const std::string old = tensor.raw_data().empty() ? std::string("\1\0\0\0\0\0\0\0", 8) : tensor.raw_data();
        std::string bytes((size_t(count) * bits + 7) / 8, '\0');
        for (size_t i = 0; i < bytes.size(); i++) bytes[i] = old[i % old.size()];
        tensor.set_raw_data(bytes);
    } catch (const Refusal &) {
        tensor.clear_raw_data();
    }
}

class Mutator {
public:
    Mutator(onnx::ModelProto &model, uint32_t seed, const Scramble &scramble)
        : model_(model), random_(seed), scramble_(scramble) {}

    void mutate() {
        using Edit = void (Mutator::*)();
        constexpr std::array<Edit, 16> edits = {
            &Mutator::change_operator,  &Mutator::change_edges,    &Mutator::change_edges,   &Mutator::change_attribute,
            &Mutator::change_attribute, &Mutator::add_attribute,   &Mutator::insert_node,    &Mutator::change_input,
            &Mutator::change_constant,  &Mutator::change_constant, &Mutator::change_extents, &Mutator::change_extents,
            &Mutator::change_types,     &Mutator::swap_role,       &Mutator::change_outputs, &Mutator::change_options};
        graph_ = pick(graphs_in(*model_.mutable_graph()));
        (this->*pick(edits))();
    }

private:
    int below(size_t count) { return int(random_() % count); }
    bool one_in(int count) { return below(count) == 0; }
    template <typename Items> Items::value_type pick(const Items &items) {
        return *std::next(items.begin(), below(items.size()));
    }
    /// Adds one if there is none.
    template <typename T> T &any_of(google::protobuf::RepeatedPtrField<T> &items) {
        return items.empty() ? *items.Add() : items[below(items.size())];
    }
    NodeProto &any_node() { return any_of(*graph_->mutable_node()); }

    int64_t integer() {
        if (!one_in(4)) return below(12) - 3;
        const uint64_t power = uint64_t(1) << pick(std::array{4, 5, 6, 7, 8, 10, 15, 16, 20, 30, 31, 32, 62, 63});
        return int64_t((one_in(4) ? -power : power) + below(3) - 1);
    }
    float real() {
        return one_in(2) ? float(integer()) / 4 : pick(std::array{0.0F, 1e-45F, 1e-9F, 0.3F, 3e38F, INFINITY, NAN});
    }
    int element_type() { return one_in(2) ? 1 + below(3) : below(TensorProto::DataType_ARRAYSIZE); }
    std::string fresh_name() { return fmt::format("t{}", below(10000)); }
    std::string any_name() {
        std::vector<std::string> names = {""};
        for_each_name(one_in(4) ? *model_.mutable_graph() : *graph_,
                      [&](const std::string &name) { names.push_back(name); });
        return pick(names);
    }

    /// Adds, drops, moves or replaces one item.
    template <typename Items> void edit(Items &items, const auto &make) {
        const int choice = items.empty() ? 0 : below(6);
        if (choice == 0) return void(*items.Add() = make());
        const int i = below(items.size());
        if (choice == 1) return void(items.erase(items.begin() + i));
        if (choice == 2) return items.SwapElements(i, below(items.size()));
        items[i] = make();
    }

    const onnx::OpSchema *schema_of(const NodeProto &node) {
        return find_schema(node.domain(), node.op_type(), int(any_of(*model_.mutable_opset_import()).version()));
    }

    void set_operator(NodeProto &node) {
        const auto &families = operator_families();
        const Operator op = pick(std::next(families.begin(), below(families.size()))->second);
        static const std::vector<std::string> functions = operators_with_function_bodies();
        node.set_op_type(one_in(16) ? pick(functions) : std::string(op.name));
        node.set_domain(std::string(op.domain));
        const onnx::OpSchema *schema = schema_of(node);
        if (!schema) return;
        while (node.input_size() < schema->min_input()) node.add_input(one_in(2) ? any_name() : new_constant());
        while (node.input_size() > schema->max_input()) node.mutable_input()->RemoveLast();
        auto &attributes = *node.mutable_attribute();
        const auto is_foreign = [&](const Attribute &a) { return !schema->attributes().contains(a.name()); };
        attributes.erase(std::remove_if(attributes.begin(), attributes.end(), is_foreign), attributes.end());
    }

    std::string new_constant() {
        TensorProto &tensor = *graph_->add_initializer();
        tensor.set_name(fresh_name());
        tensor.set_data_type(one_in(2) ? TensorProto::INT64 : element_type());
        if (!one_in(3)) tensor.add_dims(1 + below(4));
        refill(tensor);
        change_element(tensor);
        return tensor.name();
    }

    void change_element(TensorProto &tensor) {
        std::string &bytes = *tensor.mutable_raw_data();
        const auto store = [&](auto value) {
            if (bytes.size() >= sizeof value)
                std::memcpy(&bytes[below(bytes.size() / sizeof value) * sizeof value], &value, sizeof value);
        };
        switch (tensor.data_type()) {
        case TensorProto::INT64: return store(integer());
        case TensorProto::INT32: return store(int32_t(integer()));
        case TensorProto::FLOAT: return store(real());
        case TensorProto::DOUBLE: return store(double(real()));
        default: return store(int8_t(integer()));
        }
    }

    void change_tensor(TensorProto &tensor) {
        if (!one_in(3)) return change_element(tensor);
        if (one_in(4))
            tensor.set_data_type(element_type());
        else
            edit(*tensor.mutable_dims(), [&] { return integer(); });
        refill(tensor);
    }

    void change_value(Attribute &attribute) {
        switch (attribute.type()) {
        case Attribute::INT: return attribute.set_i(integer());
        case Attribute::FLOAT: return attribute.set_f(real());
        case Attribute::INTS: return edit(*attribute.mutable_ints(), [&] { return integer(); });
        case Attribute::FLOATS: return edit(*attribute.mutable_floats(), [&] { return real(); });
        case Attribute::STRING: return scramble_(*attribute.mutable_s());
        case Attribute::STRINGS: return scramble_(any_of(*attribute.mutable_strings()));
        case Attribute::TENSOR: return change_tensor(*attribute.mutable_t());
        default: return;
        }
    }

    void change_operator() { set_operator(any_node()); }

    void change_edges() {
        edit(*any_node().mutable_input(), [&] { return one_in(4) ? new_constant() : any_name(); });
    }

    void change_attribute() {
        auto &attributes = *any_node().mutable_attribute();
        if (attributes.empty()) return add_attribute();
        if (one_in(8)) return void(attributes.erase(attributes.begin() + below(attributes.size())));
        change_value(any_of(attributes));
    }

    void add_attribute() {
        NodeProto &node = any_node();
        Attribute &attribute = *node.add_attribute();
        if (const onnx::OpSchema *schema = schema_of(node); schema && !schema->attributes().empty()) {
            const auto [name, known] = pick(schema->attributes());
            attribute = known.default_value;
            attribute.set_name(name);
            attribute.set_type(known.type);
        } else {
            scramble_(*attribute.mutable_name());
            attribute.set_type(pick(std::array{Attribute::INT, Attribute::FLOAT, Attribute::INTS}));
        }
        change_value(attribute);
    }

    /// Puts a copy of a node, or a new one, on an edge.
    void insert_node() {
        NodeProto node = one_in(2) ? any_node() : NodeProto();
        const std::string name = fresh_name();
        std::string &edge =
            one_in(2) ? *any_of(*graph_->mutable_output()).mutable_name() : any_of(*any_node().mutable_input());
        (node.input().empty() ? *node.add_input() : *node.mutable_input(0)) = std::exchange(edge, name);
        node.clear_output();
        node.add_output(name);
        if (node.op_type().empty()) set_operator(node);
        *graph_->add_node() = std::move(node);
    }

    onnx::TensorShapeProto::Dimension dimension() {
        onnx::TensorShapeProto::Dimension dim;
        one_in(3) ? dim.set_dim_param(one_in(2) ? "N" : "M") : dim.set_dim_value(integer());
        return dim;
    }

    void change_input() {
        edit(dims_of(any_of(*graph_->mutable_input())), [&] { return dimension(); });
    }

    void change_constant() { change_tensor(any_of(*graph_->mutable_initializer())); }

    /// Changes one extent wherever it occurs, so that the shapes still agree.
    void change_extents() {
        const int64_t old = any_of(dims_of(any_of(*graph_->mutable_input()))).dim_value();
        const auto replacement = dimension();
        for (auto &input : *graph_->mutable_input()) {
            for (auto &dim : dims_of(input)) {
                if (dim.dim_value() == old) dim = replacement;
            }
        }
        if (!replacement.has_dim_value()) return;
        for (TensorProto &tensor : *graph_->mutable_initializer()) {
            std::ranges::replace(*tensor.mutable_dims(), old, replacement.dim_value());
            refill(tensor);
        }
    }

    /// Likewise for a type.
    void change_types() {
        const int old = any_of(*graph_->mutable_input()).type().tensor_type().elem_type(), type = element_type();
        for (auto &input : *graph_->mutable_input()) {
            if (input.type().tensor_type().elem_type() == old && !one_in(8))
                input.mutable_type()->mutable_tensor_type()->set_elem_type(type);
        }
        for (TensorProto &tensor : *graph_->mutable_initializer()) {
            if (tensor.data_type() != old) continue;
            tensor.set_data_type(type);
            refill(tensor);
        }
    }

    /// Makes an input a constant, or a constant an input.
    void swap_role() {
        auto &inputs = *graph_->mutable_input();
        auto &constants = *graph_->mutable_initializer();
        if (!inputs.empty() && one_in(2)) {
            const auto input = inputs.begin() + below(inputs.size());
            TensorProto &tensor = *constants.Add();
            tensor.set_name(input->name());
            tensor.set_data_type(input->type().tensor_type().elem_type());
            for (const auto &dim : dims_of(*input)) tensor.add_dims(dim.has_dim_value() ? dim.dim_value() : 2);
            refill(tensor);
            inputs.erase(input);
        } else if (!constants.empty()) {
            const auto tensor = constants.begin() + below(constants.size());
            onnx::ValueInfoProto &input = *inputs.Add();
            input.set_name(tensor->name());
            input.mutable_type()->mutable_tensor_type()->set_elem_type(tensor->data_type());
            auto &dims = dims_of(input);
            for (const int64_t extent : tensor->dims()) dims.Add()->set_dim_value(extent);
            constants.erase(tensor);
        }
    }

    void change_outputs() {
        onnx::ValueInfoProto output;
        output.set_name(one_in(2) ? any_name() : *any_node().add_output() = fresh_name());
        edit(*graph_->mutable_output(), [&] { return output; });
    }

    void change_options() {
        if (one_in(3))
            any_of(*model_.mutable_opset_import()).set_version(1 + below(newest_opset()));
        else
            model_.set_model_version(int64_t(random_()));
    }

    onnx::ModelProto &model_;
    GraphProto *graph_ = nullptr; ///< the one that is being edited
    std::mt19937 random_;
    const Scramble &scramble_;
};

bool parse(onnx::ModelProto &model, std::string_view bytes) {
    return model.ParseFromArray(bytes.data(), int(bytes.size()));
}

} // namespace

std::string mutated_model(std::string_view bytes, uint32_t seed, const Scramble &scramble) {
    onnx::ModelProto model;
    if (seed % 16 == 0 || !parse(model, bytes)) {
        std::string scrambled(bytes);
        scramble(scrambled);
        return scrambled;
    }
    Mutator(model, seed, scramble).mutate();
    return model.SerializeAsString();
}

std::string joined_models(std::string_view first, std::string_view second, uint32_t seed) {
    onnx::ModelProto head, tail;
    if (!parse(head, first) || !parse(tail, second) || head.graph().output().empty() || tail.graph().input().empty())
        return std::string(first);
    GraphProto &graph = *tail.mutable_graph();
    const auto joint = graph.input().begin() + int(seed % 2 == 0 ? 0 : seed / 2 % graph.input_size());
    const std::string replaced = joint->name();
    graph.mutable_input()->erase(joint);
    for_each_name(graph, [&](std::string &name) {
        if (!name.empty()) name = name == replaced ? head.graph().output(0).name() : name + char('a' + seed % 26);
    });
    head.mutable_graph()->mutable_output()->DeleteSubrange(0, 1);
    head.MergeFrom(tail);
    return head.SerializeAsString();
}

} // namespace quench::fuzzing
