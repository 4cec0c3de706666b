#include "compiler/emit/headers.h"

#include "compiler/embedded.h"
#include "compiler/emit/c_text.h"

#include <fmt/format.h>

namespace quench {
namespace {
using namespace fmt::literals;

std::string c_type(Type type) {
    switch (type) {
    case Type::boolean: return "uint8_t";
    case Type::f16: return "uint16_t";
    case Type::f32: return "float";
    case Type::f64: return "double";
    default: return std::string(name_of(type)) + "_t";
    }
}

/// "input": float32 [batch, 3, 224, 224]
std::string describe(const PortInfo &port, const Interface &interface) {
    std::vector<std::string> extents;
    for (size_t axis = 0; axis < port.shape.size(); axis++) {
        const Dim &bound = port.bounds[axis];
        std::string text = bound.constant() ? bound.text() : "varying";
        for (const DimInfo &dim : interface.dims) {
            if (dim.symbol == bound) text = dim.field;
        }
        extents.push_back(bound == port.shape[axis] ? text : "up to " + text);
    }
    return fmt::format("{}: {} [{}]", c_string(port.name), name_of(port.type), fmt::join(extents, ", "));
}

/// `pattern` declares a port, given its {type} and {field}.
std::string fields_of(const std::vector<PortInfo> &ports, const Interface &interface, std::string_view pattern) {
    std::string text;
    for (const PortInfo &port : ports) {
        text += fmt::format(fmt::runtime(pattern), "type"_a = c_type(port.type), "field"_a = port.field);
        text += fmt::format("; /* {} */\n", describe(port, interface));
    }
    return text;
}

std::string c_struct(const std::string &name, const std::string &fields) {
    return fmt::format("typedef struct {0} {{\n{1}}} {0};\n", name, fields.empty() ? "    char unused;\n" : fields);
}

std::string structs_of(const Interface &interface) {
    const std::string &name = interface.name;
    std::string dims;
    for (const DimInfo &dim : interface.dims) {
        dims += fmt::format("    int64_t {}; /* {}: {} to {} */\n", dim.field, c_string(dim.name), dim.range.min,
                            dim.range.max);
    }
    return fmt::format("{}{}\n{}\n{}", dims.empty() ? "" : c_struct(name + "_dims", dims) + "\n",
                       c_struct(name + "_inputs", fields_of(interface.inputs, interface, "    const {type} *{field}")),
                       c_struct(name + "_outputs", fields_of(interface.outputs, interface, "    {type} *{field}")),
                       c_struct(name + "_shapes", fields_of(interface.outputs, interface, "    quench_shape {field}")));
}

std::string define(const std::string &name, const auto &value) {
    return fmt::format("#define {} {}\n", upper_case(name), value);
}

std::string port_macros(const std::string &prefix, const std::vector<PortInfo> &ports) {
    std::string text;
    for (const PortInfo &port : ports) {
        const std::string stem = prefix + port.field;
        std::vector<int64_t> extents;
        for (const Dim &extent : port.shape) extents.push_back(extent.constant().value_or(-1));
        text += "\n" + define(stem + "_name", c_string(port.name));
        text += define(stem + "_type", type_enumerator(port.type));
        text += define(stem + "_rank", extents.size());
        if (!extents.empty()) text += define(stem + "_shape", fmt::format("{{{}}}", fmt::join(extents, ", ")));
        const int64_t elements = element_count(port.bounds).upper_bound();
        if (elements < max_elements) text += define(stem + "_elements", elements);
        if (port.scale == 0) continue;
        text += define(stem + "_scale", c_float(port.scale));
        text += define(stem + "_zero_point", fmt::format("({})", port.zero_point));
    }
    return text;
}

std::string macros_of(const Interface &interface, const std::optional<WorkspaceBound> &workspace_bound) {
    const std::string &name = interface.name;
    std::string text = define(name + "_model_hash", c_string(interface.model_hash)) +
                       define(name + "_quench_version", c_string(quench_version)) +
                       define(name + "_input_count", interface.inputs.size()) +
                       define(name + "_output_count", interface.outputs.size()) +
                       define(name + "_dim_count", interface.dims.size());
    if (workspace_bound) {
        text += fmt::format("\n/* Bytes that serve any dimensions on any CPU, for 1 or more threads. */\n"
                            "#define {}_WORKSPACE_SIZE(threads) ((size_t){} + (size_t){} * (size_t)(threads))\n",
                            upper_case(name), workspace_bound->base, workspace_bound->per_thread);
    }
    for (const DimInfo &dim : interface.dims) {
        const std::string stem = name + "_dim_" + dim.field;
        text += "\n" + define(stem + "_min", dim.range.min) + define(stem + "_max", dim.range.max) +
                define(stem + "_typical", dim.range.typical);
    }
    return text + port_macros(name + "_input_", interface.inputs) + port_macros(name + "_output_", interface.outputs);
}

} // namespace

Prototypes prototypes_of(const Interface &interface) {
    const std::string &name = interface.name;
    const std::string dims = interface.dims.empty() ? "" : fmt::format("const {}_dims *dims, ", name);
    const std::string shapes = interface.has_run_time_shapes() ? fmt::format(" {}_shapes *shapes,", name) : "";
    return {fmt::format("size_t {}_workspace_size({}int32_t threads)", name, dims),
            fmt::format("quench_status {0}_output_bounds({1}{0}_shapes *shapes)", name, dims),
            fmt::format("quench_status {0}_run(\n    {1}const {0}_inputs *inputs, const {0}_outputs *outputs,{2}\n"
                        "    void *workspace, size_t workspace_size, const quench_parallel_for *parallel)",
                        name, dims, shapes)};
}

std::string c_header(const Interface &interface, const std::optional<WorkspaceBound> &workspace_bound) {
    const Prototypes prototypes = prototypes_of(interface);
    return fmt::format(
        R"(/* {name}: a model compiled by Quench. Link lib{name} with -lm -pthread. */
#ifndef {name}_QUENCH_H
#define {name}_QUENCH_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{types}
{macros}
{structs}
/* Runs the model. Tensors are dense and row-major, and outputs overlap no other buffer. The workspace needs no
   alignment and may hold anything; runs that each have their own may overlap. `parallel` is null for one thread.{note} */
{run};

/* The bytes that a run needs on this CPU. They also serve smaller dimensions and fewer threads. 0 if a dimension is
   bad. */
{workspace_size};

/* What each output needs room for: its shape, or its bound where the shape depends on the data. */
{output_bounds};

/* A pool of `threads` threads counting the caller's, or null if it cannot be started. It can serve any model. */
quench_parallel_for *{name}_pool_create(int32_t threads);
void {name}_pool_destroy(quench_parallel_for *pool);

const char *{name}_status_message(quench_status status);

/* The variant that runs on this CPU, or null if none can. */
const char *{name}_target(void);

/* The same model as tables and untyped functions. */
extern const quench_model {name}_model;

#ifdef __cplusplus
}}
#endif

#endif
)",
        "name"_a = interface.name, "types"_a = runtime_file("runtime/types.h"),
        "macros"_a = macros_of(interface, workspace_bound), "structs"_a = structs_of(interface),
        "note"_a = interface.has_run_time_shapes() ? "\n   `shapes`, unless null, receives the true shapes." : "",
        "run"_a = prototypes.run, "workspace_size"_a = prototypes.workspace_size,
        "output_bounds"_a = prototypes.output_bounds);
}

std::string cpp_header(const Interface &interface) {
    const std::string &name = interface.name;
    const bool has_dims = !interface.dims.empty();
    return fmt::format(
        R"(// {name}: a model compiled by Quench, for C++20.
#ifndef {name}_QUENCH_HPP
#define {name}_QUENCH_HPP
#include "{name}.h"

{runner}
class {name}_runner : public quench_runner {{
public:
    struct Inputs {{
{inputs}    }};
    struct Outputs {{
{outputs}    }};

    explicit {name}_runner(int32_t thread_count = 1) : quench_runner({name}_model, thread_count) {{}}
    explicit {name}_runner(quench_parallel_for &parallel) : quench_runner({name}_model, parallel) {{}}

    // `shapes`, unless null, receives the outputs' true shapes.
    [[nodiscard]] quench_status run({dims_parameter}[[maybe_unused]] const Inputs &inputs,
                                    [[maybe_unused]] const Outputs &outputs, {name}_shapes *shapes = nullptr) {{
        const std::array<int64_t, {dim_count}> extents = {{{dims}}};
        std::array<quench_shape, {output_count}> found;
        const quench_status status = run_spans<{input_count}, {output_count}>(
            extents.data(), {{{input_spans}}}, {{{output_spans}}}, found.data());
        if (status == QUENCH_OK && shapes) *shapes = {{{shapes}}};
        return status;
    }}
}};

#endif
)",
        "name"_a = name, "runner"_a = runtime_file("runtime/runner.hpp"),
        "inputs"_a = fields_of(interface.inputs, interface, "        std::span<const {type}> {field}"),
        "outputs"_a = fields_of(interface.outputs, interface, "        std::span<{type}> {field}"),
        "dims_parameter"_a = has_dims ? fmt::format("const {}_dims &dims, ", name) : "",
        "dim_count"_a = interface.dims.size(), "input_count"_a = interface.inputs.size(),
        "output_count"_a = interface.outputs.size(), "dims"_a = for_each_field(interface.dims, "dims.{field}", ", "),
        "input_spans"_a = for_each_field(interface.inputs, "std::as_bytes(inputs.{field})", ", "),
        "output_spans"_a = for_each_field(interface.outputs, "std::as_writable_bytes(outputs.{field})", ", "),
        "shapes"_a = for_each_field(interface.outputs, "found[{index}]", ", "));
}

} // namespace quench
