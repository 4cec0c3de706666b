#include "importer/model_file.h"

#include "importer/importer.h"
#include "importer/model_limits.h"
#include "importer/tensor_proto.h"

#include <fstream>

namespace quench {
namespace {

/// `what` is "model" or "tensor".
void parse_file(const std::filesystem::path &file, google::protobuf::MessageLite &message, std::string_view what) {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(file, error);
    if (error) refuse("cannot read '{}': {}", file.string(), error.message());
    if (size == 0) refuse("'{}' is empty, expected an ONNX {}", file.string(), what);
    if (size > uintmax_t(max_file_bytes)) {
        refuse("'{}' has {} bytes, more than the 2 GiB of an ONNX file; use external data", file.string(), size);
    }
    std::ifstream stream(file, std::ios::binary);
    std::string start(std::min<uintmax_t>(size, 64), '\0');
    if (!stream.read(start.data(), std::ssize(start))) refuse("cannot read '{}': {}", file.string(), strerror(errno));
    if (start.starts_with("version https://git-lfs")) {
        refuse("'{}' is a Git LFS pointer, not the {} itself; run 'git lfs pull'", file.string(), what);
    }
    if (message.ParseFromIstream(&stream.seekg(0))) return;
    constexpr char first_field_tag = 0x08; // a model's IR version, a tensor's first extent
    if (start[0] == first_field_tag) refuse("'{}' is truncated, damaged or nested too deeply", file.string());
    refuse("'{}' is not an ONNX {}", file.string(), what);
}

} // namespace

onnx::ModelProto read_model(const std::filesystem::path &file) {
    onnx::ModelProto model;
    parse_file(file, model, "model");
    if (!model.has_graph()) refuse("'{}' has no graph: it is truncated, or not an ONNX model", file.string());
    if (model.opset_import().empty()) refuse("'{}' names no opset: it is truncated or damaged", file.string());
    return model;
}

Array read_tensor_proto(const std::filesystem::path &file) {
    onnx::TensorProto tensor;
    parse_file(file, tensor, "tensor");
    try {
        return array_of(tensor, file);
    } catch (const Refusal &refusal) {
        refuse("'{}': {}", file.string(), refusal.what());
    }
}

} // namespace quench
