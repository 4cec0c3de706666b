// An ONNX file made from text.
#pragma once
#include "compiler/system/temporary_folder.h"
#include "graph/array.h"

#include <map>

namespace quench::testing {

using NamedArrays = std::map<std::string, Array>;

/// A type as ONNX's text syntax spells it.
inline std::string_view spelling_of(Type type) {
    return type == Type::f32 ? "float" : type == Type::f64 ? "double" : name_of(type);
}

/// A model in ONNX's text syntax, saved in a temporary folder with `initializers` added to its graph:
///
///     ModelFile file("g (float[N,4] x) => (uint8[N,4] y) { y = QuantizeLinear(x, s) }", {{"s", scalar(0.5F)}});
///
/// Unless the text starts with its own <header>, it gets opset 21 and com.microsoft's opset 1.
class ModelFile {
public:
    explicit ModelFile(const std::string &text, const NamedArrays &initializers = {});

    std::filesystem::path path() const { return folder() / "model.onnx"; }
    const std::filesystem::path &folder() const { return folder_.path(); }

private:
    TemporaryFolder folder_;
};

} // namespace quench::testing
