// --integer-inputs and --integer-outputs: the model's outer QuantizeLinear and DequantizeLinear become the caller's.
#pragma once
#include <onnx/onnx_pb.h>

#include <map>

namespace quench {

using Renaming = std::map<std::string, std::string>;

inline std::string renamed(const std::string &name, const Renaming &renaming) {
    return renaming.contains(name) ? renaming.at(name) : name;
}

/// Gives each float input that is only ever quantized, with one constant scale and zero point, that integer type. A
/// new DequantizeLinear defines the input's name, so the graph stays valid, and QDQ fusion cancels the pair. Returns,
/// by input, the name that this node reads the integers by. Refuses if there is no such input.
Renaming make_inputs_integer(onnx::GraphProto &graph);

/// By output, the integers that a DequantizeLinear with one constant scale and zero point makes it from. Refuses if
/// there is no such output.
Renaming integers_behind_outputs(const onnx::GraphProto &graph);

} // namespace quench
