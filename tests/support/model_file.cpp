#include "tests/support/model_file.h"

#include "graph/error.h"

#include <onnx/defs/parser.h>

#include <fstream>

namespace quench::testing {
namespace {

onnx::TensorProto::DataType onnx_type(Type type) {
    using Proto = onnx::TensorProto;
    constexpr Proto::DataType types[] = {Proto::BOOL,  Proto::UINT8,   Proto::INT8,  Proto::UINT16,
                                         Proto::INT16, Proto::UINT32,  Proto::INT32, Proto::UINT64,
                                         Proto::INT64, Proto::FLOAT16, Proto::FLOAT, Proto::DOUBLE};
    return types[int(type)];
}

} // namespace

ModelFile::ModelFile(const std::string &text, const NamedArrays &initializers) {
    const bool has_header = text.at(text.find_first_not_of(" \n")) == '<';
    const std::string whole =
        has_header ? text : R"(<ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]> )" + text;
    onnx::ModelProto model;
    const auto status = onnx::OnnxParser::Parse(model, whole);
    if (!status.IsOK()) throw std::invalid_argument("the test's model does not parse: " + status.ErrorMessage());

    for (const auto &[name, array] : initializers) {
        onnx::TensorProto &proto = *model.mutable_graph()->add_initializer();
        proto.set_name(name);
        proto.set_data_type(onnx_type(array.type));
        for (const int64_t extent : array.shape) proto.add_dims(extent);
        proto.mutable_raw_data()->assign(array.as<char>().begin(), array.as<char>().end());
    }
    std::ofstream stream(path(), std::ios::binary);
    invariant(model.SerializeToOstream(&stream), "cannot write the test's model");
}

} // namespace quench::testing
