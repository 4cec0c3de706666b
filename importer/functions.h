// Calls of ONNX functions.
#pragma once
#include "importer/node_order.h"

#include <map>

namespace quench {

/// The functions that a model defines.
class LocalFunctions {
public:
    explicit LocalFunctions(const onnx::ModelProto &model);

    /// Null if `node` is not a call of one.
    const onnx::FunctionProto *called_by(const onnx::NodeProto &node) const;

    /// Refuses, without expanding anything, nodes whose calls would expand past the limits.
    void check_expansion(const NodeProtos &nodes) const;

private:
    struct Size {
        double nodes = 0, bytes = 0; ///< the bytes are those of the functions' copies
    };
    Size expanded_size(const NodeProtos &nodes, int depth, std::map<const onnx::FunctionProto *, Size> &known) const;

    /// By domain, name and overload.
    std::map<std::tuple<std::string, std::string, std::string>, const onnx::FunctionProto *> functions_;
};

/// Replaces the body's references to attributes by those of `call`, or else by the function's defaults.
void bind_attributes(onnx::FunctionProto &function, const onnx::NodeProto &call);

} // namespace quench
