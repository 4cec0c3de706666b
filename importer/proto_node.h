// The OnnxNode that lowerings are given.
#pragma once
#include "importer/lowering.h"
#include "importer/value.h"

#include <filesystem>

namespace onnx {
class GraphProto;
class NodeProto;
} // namespace onnx

namespace quench {

/// What the nodes of one model share.
struct ModelContext {
    std::filesystem::path file;
    Graph graph;
    /// The scale and zero point to report for a tensor.
    std::map<const Node *, std::pair<float, int32_t>> quantization;
    int node_count = 0; ///< of ONNX nodes lowered so far
};

/// A copy can be lowered again, with other inputs, for as long as the model is being imported.
class ProtoNode final : public OnnxNode {
public:
    using SubgraphLowering = std::function<std::vector<Tensor>(const onnx::GraphProto &, const std::vector<Tensor> &)>;

    ProtoNode(ModelContext &model, const onnx::NodeProto &proto, int opset, std::vector<Value> inputs,
              SubgraphLowering lower_subgraph);

    void replace_input(int i, Tensor value) { inputs_.at(i).tensor = value; }
    /// Empty if the lowering did not set it.
    Tensor output(int i) const { return outputs_.at(i); }
    /// Gives `to` the parameters that were reported for `from`, if any.
    void pass_on_quantization(Tensor from, Tensor to);

    Graph &graph() override { return model_->graph; }
    const std::string &op_type() const override;
    int opset() const override { return opset_; }

    int input_count() const override { return int(inputs_.size()); }
    int output_count() const override { return int(outputs_.size()); }
    Tensor optional_input(int i) const override { return i < input_count() ? inputs_[i].tensor : Tensor(); }
    Tensor input(int i) const override;
    const Array &constant_input(int i, std::string_view role) const override;
    std::vector<Dim> dims_input(int i, std::string_view role) const override;
    int narrow_bits(int i) const override { return i < input_count() ? inputs_[i].narrow_bits : 0; }
    void report_quantization(Tensor values, float scale, int32_t zero_point) override;

    bool wants_output(int i) const override;
    void set_output(int i, Tensor value) override;

    bool has(std::string_view attribute) const override;
    int64_t integer(std::string_view attribute, std::optional<int64_t> fallback = {}) const override;
    float real(std::string_view attribute, std::optional<float> fallback = {}) const override;
    std::string text(std::string_view attribute, std::optional<std::string> fallback = {}) const override;
    std::vector<int64_t> integers(std::string_view attribute,
                                  std::optional<std::vector<int64_t>> fallback = {}) const override;
    std::vector<float> reals(std::string_view attribute,
                             std::optional<std::vector<float>> fallback = {}) const override;
    std::vector<std::string> texts(std::string_view attribute) const override;
    Array array(std::string_view attribute) const override;
    Type type(std::string_view attribute, std::optional<Type> fallback = {}) const override;

    std::vector<Tensor> lower_subgraph(std::string_view attribute, const std::vector<Tensor> &inputs) override;
    void expect_repeats(int64_t count) const override;

private:
    [[noreturn]] void refuse_unknown(Tensor value, std::string_view role) const;

    ModelContext *model_;
    const onnx::NodeProto *proto_;
    int opset_;
    std::vector<Value> inputs_;
    std::vector<Tensor> outputs_;
    SubgraphLowering lower_subgraph_;
    int last_subgraph_nodes_ = 0;
};

} // namespace quench
