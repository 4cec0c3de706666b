// A model of one node, from a description in ONNX's text syntax.
#pragma once
#include <filesystem>
#include <string>
#include <vector>

namespace quench {

struct OperatorText {
    std::string op_type;
    std::string inputs;     ///< "uint8[N,4] x, float scale = {0.5}"; those with a value are constants
    std::string attributes; ///< "axis = 1, pads = [1,1]"
    /// The node's inputs by name, with "" for an omitted one. If there are none: all the inputs, in order.
    std::vector<std::string> operands;
};

/// The node is ONNX's own if that has the operator and its attributes, and otherwise com.microsoft's.
void write_operator_model(const OperatorText &text, const std::filesystem::path &file);

} // namespace quench
