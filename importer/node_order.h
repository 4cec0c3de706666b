// Which nodes of a graph or function matter, and in what order to lower them.
#pragma once
#include <onnx/onnx_pb.h>

#include <vector>

namespace quench {

using NodeProtos = google::protobuf::RepeatedPtrField<onnx::NodeProto>;
using Names = std::vector<std::string>;

/// The nodes that `outputs` need, each after those it reads, and otherwise in the file's order.
/// Refuses a cycle, and a name that two nodes define.
std::vector<const onnx::NodeProto *> needed_nodes(const NodeProtos &nodes, const Names &outputs);

/// The node's inputs, and the names that its subgraphs take from outside.
std::vector<std::string_view> names_read_by(const onnx::NodeProto &node);

Names output_names(const onnx::GraphProto &graph);

/// The node's name or, if it has none, that of its first output.
const std::string &name_of(const onnx::NodeProto &node);

} // namespace quench
