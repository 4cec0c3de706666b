#include "apps/workbench/report.h"

#include "apps/workbench/page.h"
#include "compiler/variant.h"
#include "generators/kernel_spec.h"
#include "schedules/peak.h"

namespace quench {
namespace {

void describe_kernel(const Kernel &kernel, const Target &target, Json &step) {
    const std::optional<ProductSpec> &product = kernel.spec->product;
    constexpr std::array algorithms = {"direct", "depthwise", "winograd"};
    step["algorithm"] = product ? algorithms.at(size_t(product->algorithm)) : "map";
    step["scheduler"] = kernel.choice.scheduler;
    step["parameters"] = kernel.choice.parameters;
    step["knobs"] = kernel.choice.knobs;
    for (const auto &[name, range] : kernel.knob_ranges) step["knob_ranges"][name] = {range.low, range.high};
    if (!product) return;
    step["factors"] = name_of(product->factor_type);
    if (kernel.choice.scheduler != "hand") return;
    // Only the hand schedules promise a register tile and an instruction.
    const auto knob = [&](const char *name, int absent) { return step["knobs"].value(name, absent); };
    step["tile"] =
        fmt::format("{}x{}x{}", knob("vectors", 1) * product->lanes, knob("width", 1), knob("height", product->rows));
    step["instruction"] = multiply_instruction(target, product->factor_type, is_set(kernel.choice.knobs, "matrix"));
}

double peak_for(const Json &factors, const Json &peak) {
    const double floats = peak["float_gmacs"], integers = peak["integer_gmacs"];
    return factors == "float32" ? floats : factors == "float64" ? floats / 2 : integers;
}

/// At the session's sizes. An extent that depends on the data counts as typical.
int64_t value_in(const Session &session, const Dim &count) {
    const std::vector<FreeDim> &dims = session.library().variant().free_dims;
    return count.evaluate([&](const Atom &atom) {
        const auto dim = std::ranges::find(dims, atom.text, [](const FreeDim &each) { return each.symbol.text(); });
        return dim == dims.end() ? atom.range.typical : session.get()->dims[dim - dims.begin()];
    });
}

} // namespace

std::string json_text(const Json &json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

Json describe_peak(const Target &target, int64_t working_set) {
    const Type integer = fastest_factor_type(target);
    return {{"target", target.name},
            {"integer_gmacs", peak_gmacs(target, integer)},
            {"integer_instruction", multiply_instruction(target, integer, target.has_matrix_unit())},
            {"float_gmacs", peak_gmacs(target, Type::f32)},
            {"float_instruction", multiply_instruction(target, Type::f32, false)},
            {"read_gbytes_per_s", peak_read_rate(working_set)},
            {"working_set_bytes", working_set}};
}

Json describe_steps(const Session &session, const std::vector<double> &step_ms, const Json &peak) {
    const CompiledVariant &variant = session.library().variant();
    const int threads = session.get()->pool ? session.get()->pool->threads : 1;
    int32_t count = 0;
    const quench_step_info *infos = session.library().model().steps(&count);
    Json steps = Json::array();
    for (int i = 0; i < count; i++) {
        const Call &call = variant.program.calls.at(i);
        const int64_t multiply_adds = value_in(session, call.multiply_adds);
        Json step = {{"kernel", infos[i].kernel},
                     {"nodes", call.origins},
                     {"multiply_adds", multiply_adds},
                     {"bytes_moved", value_in(session, call.bytes_moved)}};
        if (const Kernel *kernel = variant.program.kernel_of(call)) describe_kernel(*kernel, variant.target, step);
        if (!step_ms.empty()) step["median_ms"] = step_ms[i];
        if (!step_ms.empty() && step_ms[i] > 0 && step.contains("factors")) {
            const double gmacs = double(multiply_adds) / step_ms[i] / 1e6;
            step["gmacs"] = gmacs;
            if (!peak.is_null()) step["share_of_peak"] = gmacs / peak_for(step["factors"], peak) / threads;
        }
        steps.push_back(std::move(step));
    }
    return steps;
}

Json describe_workspace(const Session &session) {
    const Workspace &workspace = session.library().variant().workspace;
    Json blocks = Json::array();
    for (int i = 0; i < std::ssize(workspace.blocks); i++) {
        const Block &block = workspace.blocks[i];
        blocks.push_back({{"offset", workspace.plan.offsets[i]},
                          {"bytes", block.size},
                          {"first_step", block.first},
                          {"last_step", block.last},
                          {"is_scratch", workspace.block_of_scratch.at(block.first) == i}});
    }
    return {{"bytes", session.get()->workspace_size},
            {"largest_live_set", largest_live_set(workspace.blocks)},
            {"blocks", blocks}};
}

std::string page_of(const Json &report) {
    // Without '<', no name from a model can end the element that holds the data.
    std::string data;
    for (const char c : json_text(report)) data += c == '<' ? "\\u003c" : std::string(1, c);
    constexpr std::string_view marker = "REPORT_GOES_HERE";
    std::string page(page_template);
    return page.replace(page.find(marker), marker.size(), data);
}

} // namespace quench
