// What the lowering of one ONNX operator sees, and the registry of lowerings.
//
// A lowering checks its node, and builds the outputs from the inputs with the primitives of graph/graph.h; that is its
// shape rule too. It reports a problem with refuse(), saying what it found and what would work. The importer adds the
// node's name and carries on with the other nodes. For ONNX's own operators it has already checked the node against
// its schema: the number and types of the inputs, and the names and types of the attributes.
#pragma once
#include "graph/error.h"
#include "graph/graph.h"

namespace quench {

class OnnxNode {
public:
    virtual ~OnnxNode() = default;

    virtual Graph &graph() = 0;
    virtual const std::string &op_type() const = 0;
    /// The version of the node's domain that the model imports.
    virtual int opset() const = 0;

    virtual int input_count() const = 0;
    virtual int output_count() const = 0;
    /// Empty if the input is omitted.
    virtual Tensor optional_input(int i) const = 0;
    /// Refuses if the input is omitted.
    virtual Tensor input(int i) const = 0;
    /// For an input that must be known at compile time. Otherwise these refuse, naming `role` (such as "axes") and
    /// the graph inputs to bind.
    virtual const Array &constant_input(int i, std::string_view role) const = 0;
    virtual std::vector<Dim> dims_input(int i, std::string_view role) const = 0;

    /// 4 or 2 if the input's integers are that narrow and were widened to bytes; otherwise 0.
    virtual int narrow_bits(int i) const = 0;

    /// Records the parameters that the library reports for `values`, should they be a graph input or output.
    virtual void report_quantization(Tensor values, float scale, int32_t zero_point) = 0;

    virtual bool wants_output(int i) const = 0;
    virtual void set_output(int i, Tensor value) = 0;

    /// These refuse an attribute of another type, and a missing one that has no fallback.
    virtual bool has(std::string_view attribute) const = 0;
    virtual int64_t integer(std::string_view attribute, std::optional<int64_t> fallback = {}) const = 0;
    virtual float real(std::string_view attribute, std::optional<float> fallback = {}) const = 0;
    virtual std::string text(std::string_view attribute, std::optional<std::string> fallback = {}) const = 0;
    virtual std::vector<int64_t> integers(std::string_view attribute,
                                          std::optional<std::vector<int64_t>> fallback = {}) const = 0;
    virtual std::vector<float> reals(std::string_view attribute,
                                     std::optional<std::vector<float>> fallback = {}) const = 0;
    /// Empty if the attribute is missing.
    virtual std::vector<std::string> texts(std::string_view attribute) const = 0;
    virtual Array array(std::string_view attribute) const = 0;
    /// An attribute that holds a TensorProto.DataType.
    virtual Type type(std::string_view attribute, std::optional<Type> fallback = {}) const = 0;

    /// Lowers the subgraph in an attribute, in the node's scope, and returns its outputs.
    virtual std::vector<Tensor> lower_subgraph(std::string_view attribute, const std::vector<Tensor> &inputs) = 0;
    /// Says that the last subgraph will be lowered this many times more. Ends the import now if that would pass a
    /// limit.
    virtual void expect_repeats(int64_t count) const = 0;
};

/// The domain of ONNX Runtime's own operators.
constexpr std::string_view microsoft = "com.microsoft";

struct Operator {
    std::string_view name;
    void (*lower)(OnnxNode &);
    std::string_view notes = {};  ///< limits, for docs/operators.md
    std::string_view domain = {}; ///< empty for ONNX's own
    bool in_any_opset = false;    ///< ONNX Runtime's tools write it into ONNX's domain, where it may have no schema
};

/// A file in operators/ registers its family with one of these at namespace scope.
struct OperatorFamily {
    OperatorFamily(std::string_view title, const std::vector<Operator> &operators);
};

} // namespace quench
