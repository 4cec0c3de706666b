#include "importer/functions.h"

#include "graph/error.h"
#include "importer/model_limits.h"
#include "importer/scope.h"

namespace quench {
namespace {

void substitute(NodeProtos &nodes, const std::map<std::string, const onnx::AttributeProto *> &values) {
    for (onnx::NodeProto &node : nodes) {
        auto &attributes = *node.mutable_attribute();
        for (auto attribute = attributes.begin(); attribute != attributes.end();) {
            if (attribute->ref_attr_name().empty()) {
                if (attribute->has_g()) substitute(*attribute->mutable_g()->mutable_node(), values);
                ++attribute;
            } else if (const auto value = values.find(attribute->ref_attr_name()); value != values.end()) {
                const std::string name = attribute->name();
                *attribute = *value->second;
                (attribute++)->set_name(name);
            } else {
                attribute = attributes.erase(attribute);
            }
        }
    }
}

} // namespace

LocalFunctions::LocalFunctions(const onnx::ModelProto &model) {
    for (const onnx::FunctionProto &function : model.functions()) {
        functions_[{canonical_domain(function.domain()), function.name(), function.overload()}] = &function;
    }
}

const onnx::FunctionProto *LocalFunctions::called_by(const onnx::NodeProto &node) const {
    const auto found = functions_.find({canonical_domain(node.domain()), node.op_type(), node.overload()});
    return found == functions_.end() ? nullptr : found->second;
}

LocalFunctions::Size LocalFunctions::expanded_size(const NodeProtos &nodes, int depth,
                                                   std::map<const onnx::FunctionProto *, Size> &known) const {
    check_nesting(depth);
    Size size{double(nodes.size())};
    const auto add = [&](const Size &more) { size = {size.nodes + more.nodes, size.bytes + more.bytes}; };
    for (const onnx::NodeProto &node : nodes) {
        for (const onnx::AttributeProto &attribute : node.attribute()) {
            if (attribute.has_g()) add(expanded_size(attribute.g().node(), depth + 1, known));
        }
        const onnx::FunctionProto *function = called_by(node);
        if (!function) continue;
        if (!known.contains(function)) {
            const Size body = expanded_size(function->node(), depth + 1, known);
            known[function] = {body.nodes, body.bytes + double(function->ByteSizeLong())};
        }
        add(known[function]);
    }
    return size;
}

void LocalFunctions::check_expansion(const NodeProtos &nodes) const {
    std::map<const onnx::FunctionProto *, Size> known;
    const Size size = expanded_size(nodes, 0, known);
    check_node_count(size.nodes);
    if (size.bytes > max_file_bytes) refuse("the model's functions expand to more than the limit of 2 GiB");
}

void bind_attributes(onnx::FunctionProto &function, const onnx::NodeProto &call) {
    std::map<std::string, const onnx::AttributeProto *> values;
    for (const auto &attribute : function.attribute_proto()) values[attribute.name()] = &attribute;
    for (const auto &attribute : call.attribute()) values[attribute.name()] = &attribute;
    substitute(*function.mutable_node(), values);
}

} // namespace quench
