#include "importer/schemas.h"

#include "graph/error.h"
#include "importer/element_type.h"

#include <fmt/ranges.h>
#include <onnx/checker.h>
#include <onnx/defs/schema.h>

#include <algorithm>
#include <set>

namespace quench {
namespace {

using Formal = onnx::OpSchema::FormalParameter;

/// The last formal parameter may be variadic.
const Formal &formal_at(const std::vector<Formal> &formals, size_t i) {
    return formals.at(std::min(i, formals.size() - 1));
}

onnx::TypeProto type_proto(const Value &value) {
    onnx::TypeProto type;
    if (!value.tensor) return type;
    type.mutable_tensor_type()->set_elem_type(onnx_type_of({value.tensor.type(), value.narrow_bits}));
    onnx::TensorShapeProto &shape = *type.mutable_tensor_type()->mutable_shape();
    for (const Dim &extent : value.tensor.shape()) {
        onnx::TensorShapeProto::Dimension &dim = *shape.add_dim();
        if (const auto fixed = extent.constant()) dim.set_dim_value(*fixed);
    }
    return type;
}

/// The name of a tensor type, such as "float" for "tensor(float)"; empty for sequences and the like.
std::string_view element_name(std::string_view type) {
    constexpr std::string_view prefix = "tensor(";
    return type.starts_with(prefix) ? type.substr(prefix.size(), type.size() - prefix.size() - 1) : "";
}

std::set<std::string_view> element_names(const Formal &formal) {
    std::set<std::string_view> names;
    for (const std::string *type : formal.GetTypes()) names.insert(element_name(*type));
    names.erase("");
    return names;
}

/// A body is written for the opset in which it was added, which may be later than that of its operator.
int body_version(const std::vector<int> &versions, int opset) {
    const auto later = std::ranges::upper_bound(versions, opset);
    return later == versions.begin() ? *later : *std::prev(later);
}

} // namespace

int newest_opset() { return onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second; }

const onnx::OpSchema *find_schema(const std::string &domain, const std::string &name, int opset) {
    return onnx::OpSchemaRegistry::Schema(name, opset, domain);
}

void check_signature(const onnx::OpSchema &schema, const onnx::NodeProto &node) {
    const auto check_count = [](int count, int least, int most, std::string_view what) {
        if (count < least) refuse("it has {} {}, expected at least {}", count, what, least);
        if (count > most) refuse("it has {} {}, expected at most {}", count, what, most);
    };
    check_count(node.input_size(), schema.min_input(), schema.max_input(), "inputs");
    check_count(node.output_size(), schema.min_output(), schema.max_output(), "outputs");
    if (schema.deprecated()) return; // Verify rejects these, but exporters still write them
    try {
        schema.Verify(node);
    } catch (const onnx::checker::ValidationError &error) {
        throw Refusal(error.what());
    }
}

void check_input_types(const onnx::OpSchema &schema, const std::vector<Value> &inputs) {
    std::map<std::string, size_t> first_of_type;
    for (size_t i = 0; i < inputs.size(); i++) {
        if (!inputs[i].tensor) continue;
        const Formal &formal = formal_at(schema.inputs(), i);
        const onnx::DataType type = onnx::Utils::DataTypeUtils::ToType(type_proto(inputs[i]));
        if (!formal.GetTypes().contains(type)) {
            const std::set<std::string_view> allowed = element_names(formal);
            if (allowed.empty()) refuse("input '{}' is a tensor, expected a sequence or an optional", formal.GetName());
            refuse("input '{}' is {}, expected {}", formal.GetName(), element_name(*type), fmt::join(allowed, " or "));
        }
        if (!formal.GetIsHomogeneous()) continue;
        const size_t first = first_of_type.try_emplace(formal.GetTypeStr(), i).first->second;
        if (inputs[first].tensor.type() != inputs[i].tensor.type()) {
            refuse("input '{}' is {}, expected {} like input '{}'", formal.GetName(), name_of(inputs[i].tensor.type()),
                   name_of(inputs[first].tensor.type()), formal_at(schema.inputs(), first).GetName());
        }
    }
}

bool have_one_type(const onnx::OpSchema &schema, int input, int output) {
    const Formal &formal = formal_at(schema.inputs(), input);
    return formal.GetIsHomogeneous() && formal.GetTypeStr() == formal_at(schema.outputs(), output).GetTypeStr();
}

int inherited_narrow_bits(const onnx::OpSchema &schema, const std::vector<Value> &inputs, int output) {
    const Formal &result = formal_at(schema.outputs(), output);
    for (size_t i = 0; i < inputs.size(); i++) {
        if (!inputs[i].narrow_bits || formal_at(schema.inputs(), i).GetTypeStr() != result.GetTypeStr()) continue;
        // Widening is invisible to operators that move elements, but not to those that make them.
        if (i > 0 && schema.Name() != "QuantizeLinear") {
            refuse("only QuantizeLinear can compute {}-bit integers", inputs[i].narrow_bits);
        }
        return inputs[i].narrow_bits;
    }
    return 0;
}

bool has_function_body(const onnx::OpSchema &schema) {
    return schema.HasFunction() || schema.HasContextDependentFunction();
}

onnx::FunctionProto function_body(const onnx::OpSchema &schema, int opset, const onnx::NodeProto &node,
                                  const std::vector<Value> &inputs) {
    onnx::FunctionProto body;
    if (schema.HasContextDependentFunction()) {
        std::vector<onnx::TypeProto> types;
        std::ranges::transform(inputs, std::back_inserter(types), type_proto);
        const int version = body_version(schema.context_dependent_function_opset_versions(), opset);
        bool built = false;
        try {
            built =
                schema.BuildContextDependentFunction(onnx::FunctionBodyBuildContextImpl(node, types), body, version);
        } catch (const std::exception &error) {
            throw Refusal(error.what());
        }
        if (!built) refuse("ONNX's definition of the operator does not cover these types and attributes");
    } else {
        body = *schema.GetFunction(body_version(schema.function_opset_versions(), opset));
    }
    for (const auto &[name, attribute] : schema.attributes()) {
        if (attribute.default_value.has_type()) *body.add_attribute_proto() = attribute.default_value;
    }
    return body;
}

std::vector<std::string> operators_with_function_bodies() {
    std::vector<std::string> names;
    for (const onnx::OpSchema &schema : onnx::OpSchemaRegistry::get_all_schemas()) {
        if (schema.domain().empty() && has_function_body(schema) && !element_names(schema.inputs().at(0)).empty()) {
            names.push_back(schema.Name());
        }
    }
    std::ranges::sort(names);
    return names;
}

} // namespace quench
