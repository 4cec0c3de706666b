#include "importer/importer.h"
#include "importer/model_file.h"

#include <set>

namespace quench {
namespace {

/// Collects the locations named anywhere under a part of a model.
struct Locations {
    std::set<std::string> found;

    void add(const onnx::TensorProto &tensor) {
        if (tensor.data_location() != onnx::TensorProto::EXTERNAL) return;
        for (const auto &entry : tensor.external_data())
            if (entry.key() == "location") found.insert(entry.value());
    }
    void add(const onnx::SparseTensorProto &tensor) { add_all(tensor.values(), tensor.indices()); }
    void add(const onnx::AttributeProto &attribute) {
        add_all(attribute.t(), attribute.sparse_tensor(), attribute.tensors(), attribute.g(), attribute.graphs());
    }
    void add(const onnx::NodeProto &node) { add(node.attribute()); }
    void add(const onnx::GraphProto &graph) { add_all(graph.initializer(), graph.sparse_initializer(), graph.node()); }
    void add(const onnx::FunctionProto &function) { add_all(function.attribute_proto(), function.node()); }

    template <typename Part> void add(const google::protobuf::RepeatedPtrField<Part> &parts) {
        for (const Part &part : parts) add(part);
    }
    void add_all(const auto &...parts) { (add(parts), ...); }
};

} // namespace

std::vector<std::filesystem::path> external_data_files(const std::filesystem::path &model) {
    const onnx::ModelProto proto = read_model(model);
    Locations locations;
    locations.add_all(proto.graph(), proto.functions());
    std::vector<std::filesystem::path> files;
    files.reserve(locations.found.size());
    for (const std::string &location : locations.found) files.push_back(model.parent_path() / location);
    return files;
}

} // namespace quench
