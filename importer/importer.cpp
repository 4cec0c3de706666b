// Walks a model's graph, subgraphs and functions, and lowers each node that the outputs need.
#include "importer/importer.h"

#include "importer/constant_budget.h"
#include "importer/element_type.h"
#include "importer/float16_chains.h"
#include "importer/float_nodes.h"
#include "importer/functions.h"
#include "importer/inputs.h"
#include "importer/integer_ports.h"
#include "importer/model_file.h"
#include "importer/model_limits.h"
#include "importer/node_order.h"
#include "importer/problems.h"
#include "importer/proto_node.h"
#include "importer/qdq.h"
#include "importer/registry.h"
#include "importer/schemas.h"
#include "importer/scope.h"
#include "importer/tensor_proto.h"

#include <set>

namespace quench {
namespace {

using Values = std::vector<Value>;

/// Leaves a lowering whose subgraph has problems, which are listed already.
struct SubgraphFailed : std::exception {};

constexpr std::array product_operators = {"Conv",   "ConvTranspose", "Einsum",    "FusedMatMul",        "Gemm",
                                          "MatMul", "MatMulNBits",   "Attention", "MultiHeadAttention", "RNN",
                                          "GRU",    "LSTM"};

constexpr auto has_failed = [](const Value &value) { return value.failed; };

std::string subject_of(const onnx::NodeProto &node, const Scope &scope) {
    const auto text = [](const onnx::NodeProto &n) { return fmt::format("node '{}' ({})", name_of(n), n.op_type()); };
    return scope.call ? fmt::format("{}, in its {}", text(*scope.call), text(node)) : text(node);
}

Scope nested_scope(const Scope &outer) {
    check_nesting(outer.depth + 1);
    return {.outer = &outer, .opsets = outer.opsets, .depth = outer.depth + 1, .call = outer.call};
}

/// Of a Constant node's value.
int constant_narrow_bits(const onnx::NodeProto &node) {
    const bool has_tensor = node.op_type() == "Constant" && node.attribute_size() == 1 && node.attribute(0).has_t();
    return has_tensor ? element_type_of(node.attribute(0).t().data_type()).narrow_bits : 0;
}

/// Appends those of `kept` that are not outputs yet.
Names with_kept(Names outputs, const Names &kept, const onnx::GraphProto &graph) {
    std::set<std::string_view> defined;
    for (const onnx::NodeProto &node : graph.node()) defined.insert(node.output().begin(), node.output().end());
    std::set<std::string> present(outputs.begin(), outputs.end());
    for (const std::string &name : kept) {
        if (name.empty() || !defined.contains(name))
            refuse("--keep names '{}', which is not an output of any node", name);
        if (present.insert(name).second) outputs.push_back(name);
    }
    return outputs;
}

class Importer {
public:
    explicit Importer(const std::filesystem::path &file) : proto_(read_model(file)), model_{file}, functions_(proto_) {}

    Graph import(const ImportOptions &options) {
        Scope scope;
        scope.import_opsets(proto_.opset_import());
        if (scope.opsets.contains("") && scope.opsets.at("") > newest_opset()) {
            refuse("the model uses opset {}, expected {} or older", scope.opsets.at(""), newest_opset());
        }
        const onnx::GraphProto &main = proto_.graph();
        if (main.output().empty()) refuse("the model has no outputs");
        functions_.check_expansion(main.node());
        Graph &graph = model_.graph;
        const Renaming integer_inputs =
            options.integer_inputs ? make_inputs_integer(*proto_.mutable_graph()) : Renaming();
        const Renaming integer_outputs = options.integer_outputs ? integers_behind_outputs(main) : Renaming();
        for (const auto &[name, value] : import_inputs(main, options, graph)) {
            scope.names.emplace(renamed(name, integer_inputs), value);
        }
        scope.add_initializers(main);

        const Names names = with_kept(output_names(main), options.kept, main);
        lower_nodes(main.node(), names, scope);
        problems_.refuse_if_any();
        for (const std::string &name : names) {
            const Tensor output = value_of(renamed(name, integer_outputs), scope).tensor;
            if (!output) refuse("output '{}' has no value", name);
            graph.outputs.push_back({name, output});
        }
        for (std::vector<Port> *ports : {&graph.inputs, &graph.outputs}) {
            for (Port &port : *ports) std::tie(port.scale, port.zero_point) = model_.quantization[port.tensor.node()];
        }
        graph.origins.clear();
        return std::move(graph);
    }

    /// Of the graph that import() returned. A function's nodes count as one.
    std::vector<FloatNode> float_nodes(const Graph &graph) const {
        const std::vector<Node *> nodes = graph.live_nodes();
        const std::set<const Node *> live(nodes.begin(), nodes.end());
        std::set<std::pair<std::string, bool>> listed;
        std::vector<FloatNode> found;
        for (const auto &[result, node] : float_results_) {
            if (live.contains(result) && !result->is_constant && listed.emplace(node.name, node.is_product).second)
                found.push_back(node);
        }
        return found;
    }

private:
    /// How a node is lowered: by a function of the model, a lowering of ours, or else the body in ONNX's schema.
    struct Method {
        const onnx::FunctionProto *function = nullptr;
        const Operator *op = nullptr;
        const onnx::OpSchema *schema = nullptr;
        int opset = 1;
    };

    /// Makes every check that does not need the inputs.
    Method method_for(const onnx::NodeProto &node, const Scope &scope) const {
        const std::string domain = canonical_domain(node.domain());
        if (const onnx::FunctionProto *function = functions_.called_by(node)) return {.function = function};
        Method method{.op = find_operator(domain, node.op_type())};
        if (scope.opsets.contains(domain))
            method.opset = scope.opsets.at(domain);
        else if (domain.empty())
            refuse("the model imports no opset of ONNX's own domain");
        method.schema = find_schema(domain, node.op_type(), method.opset);
        if (domain.empty() && !method.schema && !(method.op && method.op->in_any_opset)) {
            refuse("ONNX has no such operator in opset {}", method.opset);
        }
        if (!method.op && !(method.schema && has_function_body(*method.schema))) {
            refuse("the operator{} is not supported", domain.empty() ? "" : fmt::format(", of domain '{}',", domain));
        }
        if (method.schema) check_signature(*method.schema, node);
        return method;
    }

    Value initializer(const std::string &name, const auto &tensor, const onnx::TensorProto &elements) {
        const auto [known, is_new] = initializers_.try_emplace(&elements, Value{.failed = true});
        if (!is_new) return known->second;
        try {
            known->second = {model_.graph.constant(array_of(tensor, model_.file)),
                             element_type_of(elements.data_type()).narrow_bits};
        } catch (const Refusal &refusal) {
            problems_.add(fmt::format("initializer '{}'", name), refusal);
        }
        return known->second;
    }

    Value value_of(const std::string &name, const Scope &scope) {
        if (name.empty()) return {};
        const Scope::Definition *definition = scope.find(name);
        if (!definition) refuse("tensor '{}' is not defined by any input, initializer or node", name);
        if (const auto *dense = std::get_if<const onnx::TensorProto *>(definition)) {
            return initializer(name, **dense, **dense);
        }
        if (const auto *sparse = std::get_if<const onnx::SparseTensorProto *>(definition)) {
            return initializer(name, **sparse, (*sparse)->values());
        }
        return std::get<Value>(*definition);
    }

    Values lower_nodes(const NodeProtos &nodes, const Names &outputs, Scope &scope) {
        for (const onnx::NodeProto *node : needed_nodes(nodes, outputs)) {
            Values results;
            try {
                results = lower_node(*node, scope);
            } catch (const Refusal &refusal) {
                problems_.add(subject_of(*node, scope), refusal);
            } catch (const SubgraphFailed &) {
                results.clear();
            }
            if (results.empty()) {
                check_subgraphs(*node, scope);
                results.assign(node->output_size(), {.failed = true});
            }
            for (int i = 0; i < node->output_size(); i++) {
                if (node->output(i).empty() || scope.names.try_emplace(node->output(i), results[i]).second) continue;
                refuse("tensor '{}' is defined twice, by a {} and an input or initializer", node->output(i),
                       node->op_type());
            }
        }
        Values values;
        for (const std::string &name : outputs) values.push_back(value_of(name, scope));
        return values;
    }

    /// Empty if an input has failed.
    Values lower_node(const onnx::NodeProto &node, const Scope &scope) {
        check_node_count(++model_.node_count);
        const Method method = method_for(node, scope);
        Values inputs;
        for (const std::string &name : node.input()) inputs.push_back(value_of(name, scope));
        // A function's body is walked even after a failure, to list what it cannot do.
        if (method.function) return call_function(*method.function, node, inputs, scope);
        if (std::ranges::any_of(inputs, has_failed)) return {};
        if (method.schema) check_input_types(*method.schema, inputs);
        if (method.op) return apply_lowering(method, node, inputs, scope);
        return call_function(function_body(*method.schema, method.opset, node, inputs), node, inputs, scope);
    }

    Values apply_lowering(const Method &method, const onnx::NodeProto &proto, const Values &inputs,
                          const Scope &scope) {
        const std::vector<std::string> origins = {name_of(scope.call ? *scope.call : proto)};
        model_.graph.origins = origins;
        ProtoNode node(model_, proto, method.opset, inputs, [&](const auto &subgraph, const auto &arguments) {
            std::vector<Tensor> results = lower_subgraph(subgraph, arguments, scope);
            model_.graph.origins = origins;
            return results;
        });
        float16_.lower(node, method.schema, [&] {
            fusion_.lower(node, *method.op);
            if (std::string reason = fusion_.why_float(node); !reason.empty()) {
                const bool is_product = std::ranges::count(product_operators, proto.op_type()) > 0;
                float_results_.emplace_back(
                    node.output(0).node(),
                    FloatNode{origins[0], (scope.call ? *scope.call : proto).op_type(), std::move(reason), is_product});
            }
        });

        Values outputs(proto.output_size());
        for (int i = 0; i < proto.output_size(); i++) {
            if (!node.wants_output(i)) continue;
            if (!node.output(i)) refuse("output {} (counting from 0) is not supported", i);
            check_shape_limits(node.output(i).shape());
            constants_.review(node.output(i));
            const int inherited = method.schema ? inherited_narrow_bits(*method.schema, inputs, i) : 0;
            outputs[i] = {node.output(i), inherited ? inherited : constant_narrow_bits(proto)};
        }
        return outputs;
    }

    Values call_function(onnx::FunctionProto function, const onnx::NodeProto &call, const Values &inputs,
                         const Scope &caller) {
        if (call.input_size() > function.input_size() || call.output_size() > function.output_size()) {
            refuse("it has {} inputs and {} outputs, but its function has {} and {}", call.input_size(),
                   call.output_size(), function.input_size(), function.output_size());
        }
        onnx::FunctionProto &body = expansions_.emplace_back(std::move(function));
        bind_attributes(body, call);
        Scope scope = nested_scope(caller);
        scope.outer = nullptr;
        if (!scope.call) scope.call = &call;
        scope.import_opsets(body.opset_import());
        for (int i = 0; i < body.input_size(); i++) {
            scope.names.emplace(body.input(i), i < call.input_size() ? inputs[i] : Value{});
        }
        Names wanted;
        for (int i = 0; i < call.output_size(); i++) wanted.push_back(call.output(i).empty() ? "" : body.output(i));
        return lower_nodes(body.node(), wanted, scope);
    }

    std::vector<Tensor> lower_subgraph(const onnx::GraphProto &subgraph, const std::vector<Tensor> &inputs,
                                       const Scope &outer) {
        if (std::ssize(inputs) != subgraph.input_size()) {
            refuse("its subgraph has {} inputs, expected {}", subgraph.input_size(), inputs.size());
        }
        Scope scope = nested_scope(outer);
        for (int i = 0; i < subgraph.input_size(); i++) scope.names.emplace(subgraph.input(i).name(), Value{inputs[i]});
        scope.add_initializers(subgraph);
        std::vector<Tensor> outputs;
        for (const Value &output : lower_nodes(subgraph.node(), output_names(subgraph), scope)) {
            if (output.failed) throw SubgraphFailed();
            if (!output.tensor) refuse("output {} of its subgraph has no value", outputs.size());
            outputs.push_back(output.tensor);
        }
        return outputs;
    }

    /// Lists the unsupported operators inside a node that could not be lowered.
    void check_subgraphs(const onnx::NodeProto &node, const Scope &scope) {
        for (const onnx::AttributeProto &attribute : node.attribute()) {
            if (!attribute.has_g()) continue;
            for (const onnx::NodeProto *inner : needed_nodes(attribute.g().node(), output_names(attribute.g()))) {
                try {
                    method_for(*inner, scope);
                } catch (const Refusal &refusal) {
                    problems_.add(subject_of(*inner, scope), refusal);
                }
                check_subgraphs(*inner, scope);
            }
        }
    }

    onnx::ModelProto proto_;
    ModelContext model_;
    LocalFunctions functions_;
    /// The bodies of the calls so far, which ProtoNodes and `initializers_` point into.
    std::deque<onnx::FunctionProto> expansions_;
    std::unordered_map<const onnx::TensorProto *, Value> initializers_;
    ConstantBudget constants_;
    Float16Chains float16_;
    QdqFusion fusion_;
    std::vector<std::pair<const Node *, FloatNode>> float_results_;
    Problems problems_;
};

} // namespace

Graph import_model(const std::filesystem::path &model, const ImportOptions &options) try {
    return Importer(model).import(options);
} catch (const LimitPassed &limit) {
    throw Refusal(limit.what());
}

std::vector<FloatNode> float_nodes(const std::filesystem::path &model, const ImportOptions &options) try {
    Importer importer(model);
    return importer.float_nodes(importer.import(options));
} catch (const LimitPassed &limit) {
    throw Refusal(limit.what());
}

void require_integer_products(const std::filesystem::path &model, const ImportOptions &options) {
    std::string list;
    for (const FloatNode &node : float_nodes(model, options)) {
        if (node.is_product) list += fmt::format("\n  node '{}' ({}): {}", node.name, node.op_type, node.reason);
    }
    if (!list.empty()) refuse("integer arithmetic is required, but these would run in float:{}", list);
}

} // namespace quench
