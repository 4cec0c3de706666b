// What ONNX's own definitions of its operators tell us: which nodes are valid, and what some expand to.
#pragma once
#include "importer/value.h"

namespace onnx {
class FunctionProto;
class NodeProto;
class OpSchema;
} // namespace onnx

namespace quench {

int newest_opset();

/// Null if ONNX does not define the operator in that opset.
const onnx::OpSchema *find_schema(const std::string &domain, const std::string &name, int opset);

/// Refuses a node whose attributes or counts of inputs and outputs do not fit.
void check_signature(const onnx::OpSchema &schema, const onnx::NodeProto &node);
void check_input_types(const onnx::OpSchema &schema, const std::vector<Value> &inputs);

/// Whether the schema gives an input and an output the same type.
bool have_one_type(const onnx::OpSchema &schema, int input, int output);
/// The narrow bits that an output inherits from an input of the same type.
int inherited_narrow_bits(const onnx::OpSchema &schema, const std::vector<Value> &inputs, int output);

bool has_function_body(const onnx::OpSchema &schema);
/// The function that computes this node, with the schema's defaults as those of its attributes.
onnx::FunctionProto function_body(const onnx::OpSchema &schema, int opset, const onnx::NodeProto &node,
                                  const std::vector<Value> &inputs);
/// Sorted. Only those of ONNX's own domain that take tensors.
std::vector<std::string> operators_with_function_bodies();

} // namespace quench
