#include "importer/operator_model.h"

#include "graph/error.h"
#include "importer/registry.h"

#include <onnx/defs/parser.h>

#include <fstream>

namespace quench {

void write_operator_model(const OperatorText &text, const std::filesystem::path &file) {
    const std::string source =
        fmt::format("<ir_version: 10, opset_import: [\"\" : 21, \"com.microsoft\" : 1]> g (\n{}\n) => (output) {{\n"
                    "output = {} {} () }}",
                    text.inputs, text.op_type, text.attributes.empty() ? "" : "<" + text.attributes + ">");
    onnx::ModelProto model;
    if (const auto status = onnx::OnnxParser::Parse(model, source); !status.IsOK())
        refuse("the inputs or attributes are not in ONNX's text syntax: {}", status.ErrorMessage());

    onnx::NodeProto &node = *model.mutable_graph()->mutable_node(0);
    node.set_name(text.op_type);
    for (const std::string &name : text.operands) node.add_input(name);
    if (text.operands.empty()) {
        for (const onnx::ValueInfoProto &input : model.graph().input()) node.add_input(input.name());
    }
    const auto is_layout = [](const onnx::AttributeProto &attribute) { return attribute.name() == "channels_last"; };
    if (!find_operator("", text.op_type) || std::ranges::any_of(node.attribute(), is_layout))
        node.set_domain("com.microsoft");

    std::ofstream stream(file, std::ios::binary);
    if (!model.SerializeToOstream(&stream) || !stream.flush()) refuse("cannot write '{}'", file.string());
}

} // namespace quench
