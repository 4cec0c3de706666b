// What callers of a library see. All its variants share it.
#pragma once
#include "compiler/program.h"

namespace quench {

struct PortInfo {
    std::string name, field;
    Type type;
    Shape shape;
    Shape bounds; ///< the shape, with extents that depend on the data at their bounds
    float scale;
    int32_t zero_point;
};

struct DimInfo {
    std::string name, field;
    Dim symbol;
    Range range;
};

struct Interface {
    std::string name, model_hash;
    std::vector<PortInfo> inputs, outputs;
    std::vector<DimInfo> dims;

    /// Whether only a run can tell the shapes of the outputs.
    bool has_run_time_shapes() const;
    /// The global symbols of the library.
    std::vector<std::string> symbols() const;
};

/// `requested` if it can be a prefix of C symbols, or else a refusal; if it is empty, one made from the file's stem.
std::string library_name(const std::string &requested, const std::filesystem::path &model);

/// Leaves the name and hash empty.
Interface interface_of(const Graph &graph, const Program &program);

/// "QUENCH_FLOAT32"
std::string type_enumerator(Type type);

} // namespace quench
