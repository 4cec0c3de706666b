#include "apps/host/runner.h"
#include "apps/quench/commands.h"
#include "apps/quench/inputs.h"
#include "apps/quench/version.h"

#include <nlohmann/json.hpp>
#include <sys/utsname.h>

#include <fstream>

namespace quench {
namespace {

using Json = nlohmann::ordered_json;

Session open_session(const Request &request) {
    if (request.inputs.empty()) return {Library(request.compile), std::nullopt, request.threads};
    Runner runner(request.compile);
    return runner.open(read_inputs(runner.signature(), request.inputs, request.image), request.threads);
}

/// Arm kernels give no model name, so there it is the architecture.
std::string cpu_name() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);)
        if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
    utsname system{};
    uname(&system);
    return system.machine;
}

Json describe(const Request &request, const session &s, const timing &times, const std::vector<double> &step_ms) {
    const quench_model &model = *s.model;
    const ScheduleOptions &schedule = request.compile.schedule;
    Json json = {
        {"model", request.compile.model.string()},
        {"model_hash", model.model_hash},
        {"median_ms", times.median_ms},
        {"min_ms", times.min_ms},
        {"max_ms", times.max_ms},
        {"first_ms", times.first_ms},
        {"threads", request.threads},
        {"dims", Json::object()},
        {"workspace_bytes", s.workspace_size},
        {"target", model.target()},
        {"cpu", cpu_name()},
        {"versions", {{"quench", quench_version}, {"halide", halide_version}, {"onnx", onnx_version}}},
        {"schedule", schedule.all.scheduler},
        {"parameters", schedule.all.parameters},
        {"knobs", schedule.all.knobs},
        {"fuse", schedule.fuse},
        {"optimize", schedule.optimize_size ? "size" : "speed"},
    };
    for (int d = 0; d < model.dim_count; d++) json["dims"][model.dims[d].name] = s.dims[d];
    int32_t count = 0;
    const quench_step_info *steps = model.steps(&count);
    for (size_t i = 0; i < step_ms.size(); i++)
        json["steps"].push_back({{"median_ms", step_ms[i]}, {"kernel", steps[i].kernel}, {"nodes", steps[i].nodes}});
    json["samples_ms"] = std::vector(times.samples_ms, times.samples_ms + times.count);
    return json;
}

} // namespace

Exit bench_command(const Request &request) {
    const Session session = open_session(request);
    const quench_model *model = session.get()->model;
    const double seconds = request.steps ? request.seconds / 2 : request.seconds;
    const auto times = std::make_unique<timing>();
    refuse_if(time_runs(session.get(), seconds, times.get()));

    std::vector<double> step_ms;
    if (request.steps) {
        int32_t count = 0;
        model->steps(&count);
        step_ms.resize(count);
        refuse_if(time_steps(session.get(), seconds, step_ms.data()));
    }

    if (request.json) {
        const Json json = describe(request, *session.get(), *times, step_ms);
        fmt::print("{}\n", json.dump(-1, ' ', false, Json::error_handler_t::replace));
    } else {
        if (request.steps) print_steps(model, step_ms.data());
        print_timing(session.get(), times.get());
    }
    return Exit::done;
}

} // namespace quench
