#include "apps/quench/setting.h"

#include "apps/host/runner.h"
#include "apps/quench/inputs.h"
#include "apps/quench/version.h"

#include <sys/utsname.h>

#include <fstream>

namespace quench {
namespace {

/// Arm kernels give no model name, so there it is the architecture.
std::string cpu_name() {
    std::ifstream info("/proc/cpuinfo");
    for (std::string line; std::getline(info, line);)
        if (line.starts_with("model name")) return line.substr(line.find(':') + 2);
    utsname system{};
    uname(&system);
    return system.machine;
}

} // namespace

Session open_session(const Request &request) {
    if (request.inputs.empty()) return {Library(request.compile), std::nullopt, request.threads};
    Runner runner(request.compile);
    return runner.open(read_inputs(runner.signature(), request.inputs, request.image), request.threads);
}

Json describe_setting(const Request &request, const Session &session) {
    const quench_model &model = session.library().model();
    const ScheduleOptions &schedule = request.compile.schedule;
    Json json = {
        {"model", request.compile.model.string()},
        {"model_hash", model.model_hash},
        {"inputs", std::vector<std::string>(request.inputs.begin(), request.inputs.end())},
        {"seed", request.inputs.empty() ? Json(TIMING_SEED) : Json()},
        {"threads", request.threads},
        {"dims", Json::object()},
        {"workspace_bytes", session.get()->workspace_size},
        {"target", model.target()},
        {"cpu", cpu_name()},
        {"versions", {{"quench", quench_version}, {"halide", halide_version}, {"onnx", onnx_version}}},
        {"schedule", request.schedule_name},
        {"parameters", schedule.all.parameters},
        {"knobs", schedule.all.knobs},
        {"only", schedule.only},
        {"fuse", schedule.fuse},
        {"optimize", schedule.optimize_size ? "size" : "speed"},
    };
    for (int d = 0; d < model.dim_count; d++) json["dims"][model.dims[d].name] = session.get()->dims[d];
    return json;
}

} // namespace quench
