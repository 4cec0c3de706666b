// A model's inputs, under --dim, --shape and --bind.
#pragma once
#include "importer/importer.h"
#include "importer/value.h"

namespace onnx {
class GraphProto;
}

namespace quench {

/// Adds the inputs and free dimensions of `model` to `graph`. Returns those inputs and the bound ones, by name.
std::map<std::string, Value> import_inputs(const onnx::GraphProto &model, const ImportOptions &options, Graph &graph);

} // namespace quench
