#include "importer/functions.h"

#include "importer/node_order.h"

#include <map>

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

void bind_attributes(onnx::FunctionProto &function, const onnx::NodeProto &call) {
    std::map<std::string, const onnx::AttributeProto *> values;
    for (const auto &attribute : function.attribute_proto()) values[attribute.name()] = &attribute;
    for (const auto &attribute : call.attribute()) values[attribute.name()] = &attribute;
    substitute(*function.mutable_node(), values);
}

} // namespace quench
