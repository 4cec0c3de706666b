// The names and opsets that the nodes of one graph or function body see.
#pragma once
#include "importer/value.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <climits>
#include <unordered_map>

namespace quench {

/// "ai.onnx" is another name of ONNX's own domain, the empty one.
inline std::string canonical_domain(const std::string &domain) { return domain == "ai.onnx" ? "" : domain; }

struct Scope {
    /// Initializers are read on first use, so an unused one costs nothing and cannot fail.
    using Definition = std::variant<Value, const onnx::TensorProto *, const onnx::SparseTensorProto *>;

    const Scope *outer = nullptr; ///< of a subgraph; a function sees only its own names
    std::map<std::string, int> opsets;
    int depth = 0;
    /// Inside a function: the outermost call, which is the node that the user knows.
    const onnx::NodeProto *call = nullptr;
    std::unordered_map<std::string, Definition> names;

    void import_opsets(const google::protobuf::RepeatedPtrField<onnx::OperatorSetIdProto> &imports) {
        for (const auto &opset : imports) {
            opsets[canonical_domain(opset.domain())] = int(std::clamp<int64_t>(opset.version(), 0, INT_MAX));
        }
    }

    void add_initializers(const onnx::GraphProto &graph) {
        for (const auto &tensor : graph.initializer()) names.try_emplace(tensor.name(), &tensor);
        for (const auto &tensor : graph.sparse_initializer()) names.try_emplace(tensor.values().name(), &tensor);
    }

    /// Null if there is none.
    const Definition *find(const std::string &name) const {
        for (const Scope *scope = this; scope; scope = scope->outer) {
            if (const auto found = scope->names.find(name); found != scope->names.end()) return &found->second;
        }
        return nullptr;
    }
};

} // namespace quench
