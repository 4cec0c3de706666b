#include "compiler/emit/interface.h"

#include "compiler/emit/c_text.h"
#include "compiler/memory/workspace.h"
#include "graph/error.h"
#include "runtime/types.h"

#include <algorithm>

namespace quench {
namespace {

std::vector<PortInfo> describe(const std::vector<Port> &ports, const std::string &kind, const Envelope &envelope) {
    std::vector<PortInfo> infos;
    FieldNames fields(kind);
    for (const Port &port : ports) {
        const Shape &shape = port.tensor.shape();
        if (shape.size() > QUENCH_MAX_RANK) {
            refuse("{} '{}' has rank {}, expected at most {}", kind, port.name, shape.size(), QUENCH_MAX_RANK);
        }
        Shape bounds;
        for (const Dim &extent : shape) bounds.push_back(envelope.upper(extent));
        infos.push_back(
            {port.name, fields.add(port.name), port.tensor.type(), shape, bounds, port.scale, port.zero_point});
    }
    return infos;
}

bool can_be_prefix(const std::string &name) {
    constexpr size_t longest = 200; // leaves room in a file's name
    const auto is_allowed = [](unsigned char c) { return c < 128 && (std::isalnum(c) || c == '_'); };
    return !name.empty() && name.size() <= longest && std::ranges::all_of(name, is_allowed) && !std::isdigit(name[0]) &&
           upper_case(name) != "QUENCH";
}

} // namespace

bool Interface::has_run_time_shapes() const {
    return std::ranges::any_of(outputs, [](const PortInfo &port) { return port.shape != port.bounds; });
}

std::vector<std::string> Interface::symbols() const {
    std::vector<std::string> symbols;
    for (const char *suffix : {"model", "run", "workspace_size", "output_bounds", "target", "status_message",
                               "pool_create", "pool_destroy"}) {
        symbols.push_back(name + "_" + suffix);
    }
    return symbols;
}

std::string library_name(const std::string &requested, const std::filesystem::path &model) {
    if (can_be_prefix(requested)) return requested;
    if (!requested.empty()) {
        refuse("the name '{}' cannot be used: expected a C identifier of at most 200 characters, other than 'quench'",
               requested);
    }
    const std::string stem = identifier_characters(model.stem().string());
    return can_be_prefix(stem) ? stem : identifier_characters("model_" + stem);
}

Interface interface_of(const Graph &graph, const Program &program) {
    const Envelope envelope = with_extents_at_bounds({}, program);
    Interface interface = {.inputs = describe(graph.inputs, "input", envelope),
                           .outputs = describe(graph.outputs, "output", envelope)};
    FieldNames fields("dim");
    for (const auto &[name, symbol] : graph.free_dims) {
        const Range range = {symbol.lower_bound(), symbol.upper_bound(), symbol.typical()};
        interface.dims.push_back({name, fields.add(name), symbol, range});
    }
    return interface;
}

std::string type_enumerator(Type type) { return "QUENCH_" + upper_case(std::string(name_of(type))); }

} // namespace quench
