#include "importer/integer_ports.h"

#include "graph/error.h"
#include "importer/node_order.h"

#include <algorithm>
#include <ranges>
#include <set>

namespace quench {
namespace {

using onnx::NodeProto;
using onnx::TensorProto;

/// The initializers and Constant nodes that hold one element, by name.
class Scalars {
public:
    explicit Scalars(const onnx::GraphProto &graph) {
        for (const TensorProto &tensor : graph.initializer()) add(tensor.name(), tensor);
        for (const NodeProto &node : graph.node())
            if (node.op_type() == "Constant" && node.output_size() == 1 && node.attribute_size() == 1 &&
                node.attribute(0).has_t())
                add(node.output(0), node.attribute(0).t());
    }

    /// Whether the node is an `op_type` whose scale and zero point are among these.
    bool parameterize(const NodeProto &node, std::string_view op_type) const {
        return node.op_type() == op_type && node.input_size() >= 2 && node.output_size() == 1 &&
               types_.contains(node.input(1)) && (!has_zero_point(node) || types_.contains(node.input(2)));
    }

    int64_t type_made_by(const NodeProto &quantize) const {
        if (has_zero_point(quantize)) return types_.at(quantize.input(2));
        for (const onnx::AttributeProto &attribute : quantize.attribute())
            if (attribute.name() == "output_dtype" && attribute.i() != 0) return attribute.i();
        return TensorProto::UINT8;
    }

private:
    static bool has_zero_point(const NodeProto &node) { return node.input_size() > 2 && !node.input(2).empty(); }

    void add(const std::string &name, const TensorProto &tensor) {
        if (std::ranges::all_of(tensor.dims(), [](int64_t extent) { return extent == 1; }))
            types_[name] = tensor.data_type();
    }

    std::map<std::string, int> types_;
};

/// The nodes that read the elements of `name`, looking through those that only rearrange them. A graph output counts
/// as a null one.
std::vector<const NodeProto *> final_readers(const onnx::GraphProto &graph, const std::string &name) {
    static const std::set<std::string> rearranging = {"Flatten", "Identity",  "Reshape",
                                                      "Squeeze", "Transpose", "Unsqueeze"};
    const Names outputs = output_names(graph);
    std::set<std::string_view> copies = {name};
    const auto is_copy = [&](std::string_view tensor) { return copies.contains(tensor); };

    std::vector<const NodeProto *> readers;
    for (const NodeProto *node : needed_nodes(graph.node(), outputs)) {
        if (node->op_type() == "Shape" || std::ranges::none_of(names_read_by(*node), is_copy)) continue;
        if (rearranging.contains(node->op_type()))
            copies.insert(node->output(0));
        else
            readers.push_back(node);
    }
    if (std::ranges::any_of(outputs, is_copy)) readers.push_back(nullptr);
    return readers;
}

/// The QuantizeLinear that stands for all readers of `name`, or null.
const NodeProto *sole_quantizer(const onnx::GraphProto &graph, const Scalars &scalars, const std::string &name) {
    const std::vector<const NodeProto *> readers = final_readers(graph, name);
    const auto like_the_first = [&](const NodeProto *node) {
        return node && scalars.parameterize(*node, "QuantizeLinear") &&
               scalars.type_made_by(*node) == scalars.type_made_by(*readers[0]) &&
               std::ranges::equal(node->input() | std::views::drop(1), readers[0]->input() | std::views::drop(1));
    };
    return !readers.empty() && std::ranges::all_of(readers, like_the_first) ? readers[0] : nullptr;
}

} // namespace

Renaming make_inputs_integer(onnx::GraphProto &graph) {
    static const std::set<int64_t> whole_bytes = {TensorProto::UINT8, TensorProto::INT8, TensorProto::UINT16,
                                                  TensorProto::INT16};
    const Scalars scalars(graph);
    std::set<std::string> constants;
    for (const TensorProto &tensor : graph.initializer()) constants.insert(tensor.name());

    Renaming integers;
    for (onnx::ValueInfoProto &input : *graph.mutable_input()) {
        if (input.type().tensor_type().elem_type() != TensorProto::FLOAT || constants.contains(input.name())) continue;
        const NodeProto *quantize = sole_quantizer(graph, scalars, input.name());
        if (!quantize || !whole_bytes.contains(scalars.type_made_by(*quantize))) continue;
        input.mutable_type()->mutable_tensor_type()->set_elem_type(int32_t(scalars.type_made_by(*quantize)));

        NodeProto dequantize = *quantize;
        dequantize.set_op_type("DequantizeLinear");
        dequantize.clear_attribute();
        dequantize.set_input(0, integers[input.name()] = input.name() + " (as integers)");
        dequantize.set_output(0, input.name());
        *graph.add_node() = std::move(dequantize);
    }
    if (integers.empty())
        refuse("--integer-inputs: no float input is read only by QuantizeLinear, with one constant scale");
    return integers;
}

Renaming integers_behind_outputs(const onnx::GraphProto &graph) {
    const Scalars scalars(graph);
    const Names outputs = output_names(graph);
    Renaming integers;
    for (const NodeProto &node : graph.node())
        if (scalars.parameterize(node, "DequantizeLinear") &&
            std::ranges::find(outputs, node.output(0)) != outputs.end())
            integers[node.output(0)] = node.input(0);
    if (integers.empty()) refuse("--integer-outputs: no output comes from a DequantizeLinear with one constant scale");
    return integers;
}

} // namespace quench
