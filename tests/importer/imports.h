// Importing test models, without compiling them.
#pragma once
#include "importer/importer.h"
#include "tests/support/arrays.h"
#include "tests/support/model_file.h"
#include "tests/support/refusal.h"

namespace quench::testing {

using doctest::Contains;

inline Graph imported(const std::string &text, const NamedArrays &initializers = {},
                      const ImportOptions &options = {}) {
    return import_model(ModelFile(text, initializers).path(), options);
}

inline doctest::String rejection(const std::string &text, const NamedArrays &initializers = {},
                                 const ImportOptions &options = {}) {
    return refusal_of([&] { imported(text, initializers, options); });
}

inline std::string output_shape(const Graph &graph) { return text_of(graph.outputs.at(0).tensor.shape()); }

/// The elements of an output that follows from constants alone.
inline std::vector<double> constant_output(const Graph &graph, int i = 0) {
    REQUIRE(graph.outputs.at(i).tensor.is_constant());
    return graph.outputs[i].tensor.value().to<double>();
}

} // namespace quench::testing
