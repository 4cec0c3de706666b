#include "apps/quench/commands.h"
#include "importer/float_nodes.h"

namespace quench {

Exit check_command(const Request &request) {
    const Graph graph = import_model(request.compile.model, request.compile.import);
    if (request.require_integer) require_integer_products(request.compile.model, request.compile.import);
    fmt::print("{} can be compiled\n", request.compile.model.string());
    const auto print_ports = [](const char *kind, const std::vector<Port> &ports) {
        for (const Port &port : ports) {
            fmt::print("  {} {}: {} {}", kind, port.name, name_of(port.tensor.type()), text_of(port.tensor.shape()));
            if (port.scale != 0) fmt::print(", scale {}, zero point {}", port.scale, port.zero_point);
            fmt::print("\n");
        }
    };
    print_ports("input ", graph.inputs);
    print_ports("output", graph.outputs);
    for (const FreeDim &dim : graph.free_dims)
        fmt::print("  free   {}: {}..{}, typically {}\n", dim.name, dim.symbol.lower_bound(), dim.symbol.upper_bound(),
                   dim.symbol.typical());
    return Exit::done;
}

} // namespace quench
