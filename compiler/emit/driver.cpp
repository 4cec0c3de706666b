#include "compiler/emit/driver.h"

#include "compiler/embedded.h"
#include "compiler/emit/c_text.h"
#include "compiler/emit/headers.h"
#include "runtime/types.h"

#include <algorithm>

namespace quench {
namespace {
using namespace fmt::literals;

std::string port_table(const std::string &name, const std::vector<PortInfo> &ports, const std::vector<DimInfo> &dims) {
    std::vector<std::string> rows;
    for (const PortInfo &port : ports) {
        std::vector<int64_t> extents, free_dims;
        for (const Dim &extent : port.shape) {
            const auto dim = std::ranges::find(dims, extent, &DimInfo::symbol);
            extents.push_back(extent.constant().value_or(-1));
            free_dims.push_back(dim == dims.end() ? -1 : dim - dims.begin());
        }
        extents.resize(QUENCH_MAX_RANK, 0);
        free_dims.resize(QUENCH_MAX_RANK, -1);
        rows.push_back(fmt::format("{{{}, {}, {}, {{{}}}, {{{}}}, {}, {}}}", c_string(port.name),
                                   type_enumerator(port.type), port.shape.size(), fmt::join(extents, ","),
                                   fmt::join(free_dims, ","), c_float(port.scale), port.zero_point));
    }
    return c_array("quench_tensor_info", name, rows);
}

std::string dim_table(const std::vector<DimInfo> &dims) {
    std::vector<std::string> rows;
    rows.reserve(dims.size());
    for (const auto &[name, field, symbol, range] : dims) {
        rows.push_back(fmt::format("{{{}, {}, {}, {}}}", c_string(name), range.min, range.max, range.typical));
    }
    return c_array("quench_dim_info", "dim_table", rows);
}

/// No name here ends like one of the header's, which have any prefix.
std::string untyped_functions(const Interface &interface, size_t variant_count, const std::string &constants) {
    return fmt::format(R"(
extern const uint8_t {constants}[] __attribute__((visibility("hidden")));
static const quench_library library = {{&{name}_model, {constants}, {variant_count}, variants}};

const char *{name}_target(void) {{ return quench_target(&library); }}
const char *{name}_status_message(quench_status status) {{ return quench_status_message(status); }}
quench_parallel_for *{name}_pool_create(int32_t threads) {{ return quench_pool_create(threads); }}
void {name}_pool_destroy(quench_parallel_for *pool) {{ quench_pool_destroy(pool); }}

static size_t size_untyped(const int64_t *dims, int32_t threads) {{
    return quench_workspace_size(&library, dims, threads);
}}
static quench_status shapes_untyped(const int64_t *dims, quench_shape *shapes) {{
    return quench_input_shapes(&library, dims, shapes);
}}
static quench_status bounds_untyped(const int64_t *dims, quench_shape *shapes) {{
    return quench_output_bounds(&library, dims, shapes);
}}
static quench_status run_untyped(const int64_t *dims, const void *const *inputs, void *const *outputs,
                                 quench_shape *shapes, void *workspace, size_t size,
                                 const quench_parallel_for *parallel, double *step_seconds) {{
    return quench_run(&library, dims, inputs, outputs, shapes, workspace, size, parallel, step_seconds);
}}
static const quench_step_info *steps_untyped(int32_t *count) {{ return quench_steps(&library, count); }}

const quench_model {name}_model = {{
    .name = "{name}", .model_hash = {hash}, .quench_version = {version},
    .input_count = {input_count}, .output_count = {output_count}, .dim_count = {dim_count},
    .inputs = input_table, .outputs = output_table, .dims = dim_table,
    .target = {name}_target, .status_message = quench_status_message, .workspace_size = size_untyped,
    .output_bounds = bounds_untyped, .run = run_untyped, .steps = steps_untyped, .pool_create = quench_pool_create,
    .pool_destroy = quench_pool_destroy, .input_shapes = shapes_untyped}};
)",
                       "name"_a = interface.name, "constants"_a = constants, "variant_count"_a = variant_count,
                       "hash"_a = c_string(interface.model_hash), "version"_a = c_string(quench_version),
                       "input_count"_a = interface.inputs.size(), "output_count"_a = interface.outputs.size(),
                       "dim_count"_a = interface.dims.size());
}

/// The fields of a struct as an array, or null if the struct is.
std::string as_array(const std::string &type, const std::string &pointer, const auto &items) {
    if (items.empty()) return "0";
    return fmt::format("{} ? ({}[]){{{}}} : 0", pointer, type, for_each_field(items, pointer + "->{field}", ", "));
}

/// A struct of quench_shapes has the layout of an array of them.
std::string typed_functions(const Interface &interface) {
    const Prototypes prototypes = prototypes_of(interface);
    return fmt::format(R"(
{workspace_size} {{ return quench_workspace_size(&library, {dims}, threads); }}
{output_bounds} {{ return quench_output_bounds(&library, {dims}, (quench_shape *)shapes); }}
{run} {{
    return quench_run(&library, {dims}, {inputs}, {outputs}, {shapes}, workspace, workspace_size, parallel, 0);
}}
)",
                       "workspace_size"_a = prototypes.workspace_size, "output_bounds"_a = prototypes.output_bounds,
                       "run"_a = prototypes.run, "dims"_a = as_array("int64_t", "dims", interface.dims),
                       "inputs"_a = as_array("const void *", "inputs", interface.inputs),
                       "outputs"_a = as_array("void *", "outputs", interface.outputs),
                       "shapes"_a = interface.has_run_time_shapes() ? "(quench_shape *)shapes" : "0");
}

} // namespace

std::string driver_source(const Interface &interface, const std::string &header,
                          const std::vector<VariantTables> &variants, const std::string &constants) {
    std::string source = "#include \"runtime/library.h\"\n#include \"runtime/pool.h\"\n" + header;
    std::vector<std::string> initializers;
    for (const VariantTables &variant : variants) {
        source += variant.definitions;
        initializers.push_back(variant.initializer);
    }
    return source + c_array("quench_variant", "variants", initializers) +
           port_table("input_table", interface.inputs, interface.dims) +
           port_table("output_table", interface.outputs, interface.dims) + dim_table(interface.dims) +
           untyped_functions(interface, variants.size(), constants) + typed_functions(interface);
}

} // namespace quench
