// ONNX in, Graph out. No header outside importer/ sees onnx or protobuf.
#pragma once
#include "graph/error.h"
#include "graph/graph.h"
#include "importer/pixels.h"

#include <filesystem>

namespace quench {

struct ImportOptions {
    std::map<std::string, Range> dims;                  ///< --dim; min == max fixes the dimension
    std::map<std::string, std::vector<int64_t>> shapes; ///< --shape
    std::map<std::string, Array> bindings;              ///< --bind
    std::optional<PixelFormat> pixels;                  ///< --pixels: for each float32 input that has an image's shape
    bool integer_inputs = false, integer_outputs = false;
    std::vector<std::string> kept; ///< --keep: tensors that become outputs, after the model's own
};

/// A refusal that binding these inputs to constants would lift: they decide a rank, an axis or a shape.
struct NeedsBinding : Refusal {
    NeedsBinding(const std::string &message, std::vector<std::string> inputs)
        : Refusal(message), inputs(std::move(inputs)) {}
    std::vector<std::string> inputs;
};

/// Throws one Refusal that lists every node that cannot be compiled. Bound inputs are not among the graph's inputs.
Graph import_model(const std::filesystem::path &model, const ImportOptions &options);

/// An input that has no initializer, as the file declares it.
struct DeclaredInput {
    std::string name;
    Type type;
    /// An extent, or the name that --dim knows it by. Absent if the file gives no rank.
    std::optional<std::vector<std::variant<int64_t, std::string>>> shape;
};
std::vector<DeclaredInput> declared_inputs(const std::filesystem::path &model);

/// The files beside a model that hold its external data, each once.
std::vector<std::filesystem::path> external_data_files(const std::filesystem::path &model);

/// Reads a serialized TensorProto (.pb).
Array read_tensor_proto(const std::filesystem::path &file);

/// The text of docs/operators.md.
std::string operators_markdown();

} // namespace quench
