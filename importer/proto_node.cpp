#include "importer/proto_node.h"

#include "importer/ancestors.h"
#include "importer/element_type.h"
#include "importer/importer.h"
#include "importer/model_limits.h"
#include "importer/tensor_proto.h"

#include <fmt/ranges.h>
#include <onnx/onnx_pb.h>

#include <algorithm>

namespace quench {
namespace {

using Attribute = onnx::AttributeProto;

const Attribute *find_attribute(const onnx::NodeProto &node, std::string_view name) {
    for (const Attribute &attribute : node.attribute()) {
        if (attribute.name() == name) return &attribute;
    }
    return nullptr;
}

/// Null only if the attribute is absent and `optional`.
const Attribute *typed_attribute(const onnx::NodeProto &node, std::string_view name, Attribute::AttributeType type,
                                 bool optional) {
    const Attribute *attribute = find_attribute(node, name);
    if (!attribute && !optional) refuse("attribute '{}' is missing", name);
    if (attribute && attribute->type() != type) {
        refuse("attribute '{}' is {}, expected {}", name, Attribute::AttributeType_Name(attribute->type()),
               Attribute::AttributeType_Name(type));
    }
    return attribute;
}

/// The graph inputs whose elements `value` depends on.
std::vector<std::string> inputs_behind(Tensor value, const Graph &graph) {
    const std::vector<Node *> behind = nodes_behind({value});
    std::vector<std::string> names;
    for (const Port &input : graph.inputs) {
        if (std::ranges::binary_search(behind, input.tensor->id, {}, &Node::id)) names.push_back(input.name);
    }
    return names;
}

} // namespace

ProtoNode::ProtoNode(ModelContext &model, const onnx::NodeProto &proto, int opset, std::vector<Value> inputs,
                     SubgraphLowering lower_subgraph)
    : model_(&model), proto_(&proto), opset_(opset), inputs_(std::move(inputs)), outputs_(proto.output_size()),
      lower_subgraph_(std::move(lower_subgraph)) {}

const std::string &ProtoNode::op_type() const { return proto_->op_type(); }

Tensor ProtoNode::input(int i) const {
    const Tensor value = optional_input(i);
    if (!value) refuse("input {} (counting from 0) is missing", i);
    return value;
}

void ProtoNode::refuse_unknown(Tensor value, std::string_view role) const {
    std::vector<std::string> inputs = inputs_behind(value, model_->graph);
    if (inputs.empty()) {
        refuse("{} must be known at compile time, but depends on extents that are not; fix free dimensions with --dim",
               role);
    }
    const std::string message = fmt::format("{} must be known at compile time; give input '{}' a value with --bind",
                                            role, fmt::join(inputs, "' and input '"));
    throw NeedsBinding(message, std::move(inputs));
}

const Array &ProtoNode::constant_input(int i, std::string_view role) const {
    if (!input(i).is_constant()) refuse_unknown(input(i), role);
    return input(i).value();
}

std::vector<Dim> ProtoNode::dims_input(int i, std::string_view role) const {
    if (!is_integer(input(i).type())) refuse("{} is {}, expected integers", role, name_of(input(i).type()));
    if (std::optional<std::vector<Dim>> dims = input(i).dims()) return std::move(*dims);
    const std::vector<int64_t> values = constant_input(i, role).to<int64_t>();
    return {values.begin(), values.end()};
}

void ProtoNode::report_quantization(Tensor values, float scale, int32_t zero_point) {
    model_->quantization.try_emplace(values.node(), scale, zero_point);
}

void ProtoNode::pass_on_quantization(Tensor from, Tensor to) {
    const auto found = model_->quantization.find(from.node());
    if (found != model_->quantization.end()) model_->quantization.try_emplace(to.node(), found->second);
}

bool ProtoNode::wants_output(int i) const { return i < output_count() && !proto_->output(i).empty(); }

void ProtoNode::set_output(int i, Tensor value) {
    if (i < output_count()) outputs_[i] = value;
}

bool ProtoNode::has(std::string_view attribute) const { return find_attribute(*proto_, attribute) != nullptr; }

int64_t ProtoNode::integer(std::string_view attribute, std::optional<int64_t> fallback) const {
    const Attribute *found = typed_attribute(*proto_, attribute, Attribute::INT, fallback.has_value());
    return found ? found->i() : fallback.value();
}

float ProtoNode::real(std::string_view attribute, std::optional<float> fallback) const {
    const Attribute *found = typed_attribute(*proto_, attribute, Attribute::FLOAT, fallback.has_value());
    return found ? found->f() : fallback.value();
}

std::string ProtoNode::text(std::string_view attribute, std::optional<std::string> fallback) const {
    const Attribute *found = typed_attribute(*proto_, attribute, Attribute::STRING, fallback.has_value());
    return found ? found->s() : fallback.value();
}

std::vector<int64_t> ProtoNode::integers(std::string_view attribute,
                                         std::optional<std::vector<int64_t>> fallback) const {
    const Attribute *found = typed_attribute(*proto_, attribute, Attribute::INTS, fallback.has_value());
    return found ? std::vector<int64_t>(found->ints().begin(), found->ints().end()) : fallback.value();
}

std::vector<float> ProtoNode::reals(std::string_view attribute, std::optional<std::vector<float>> fallback) const {
    const Attribute *found = typed_attribute(*proto_, attribute, Attribute::FLOATS, fallback.has_value());
    return found ? std::vector<float>(found->floats().begin(), found->floats().end()) : fallback.value();
}

std::vector<std::string> ProtoNode::texts(std::string_view attribute) const {
    const Attribute *found = typed_attribute(*proto_, attribute, Attribute::STRINGS, true);
    if (!found) return {};
    return {found->strings().begin(), found->strings().end()};
}

Array ProtoNode::array(std::string_view attribute) const {
    const Attribute *found = find_attribute(*proto_, attribute);
    if (found && found->type() == Attribute::SPARSE_TENSOR) return array_of(found->sparse_tensor(), model_->file);
    return array_of(typed_attribute(*proto_, attribute, Attribute::TENSOR, false)->t(), model_->file);
}

Type ProtoNode::type(std::string_view attribute, std::optional<Type> fallback) const {
    if (fallback && integer(attribute, onnx::TensorProto::UNDEFINED) == onnx::TensorProto::UNDEFINED) return *fallback;
    const ElementType element = element_type_of(integer(attribute));
    if (element.narrow_bits) refuse("only QuantizeLinear can compute {}-bit integers", element.narrow_bits);
    return element.type;
}

std::vector<Tensor> ProtoNode::lower_subgraph(std::string_view attribute, const std::vector<Tensor> &inputs) {
    const int before = model_->node_count;
    std::vector<Tensor> outputs =
        lower_subgraph_(typed_attribute(*proto_, attribute, Attribute::GRAPH, false)->g(), inputs);
    last_subgraph_nodes_ = model_->node_count - before;
    return outputs;
}

void ProtoNode::expect_repeats(int64_t count) const {
    check_node_count(model_->node_count + double(count) * last_subgraph_nodes_);
}

} // namespace quench
