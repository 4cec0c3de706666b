#include "apps/quench/setting.h"

namespace quench {
namespace {

Json describe(const Request &request, const Session &session, const timing &times, const std::vector<double> &step_ms) {
    Json json = {{"median_ms", times.median_ms},
                 {"min_ms", times.min_ms},
                 {"max_ms", times.max_ms},
                 {"first_ms", times.first_ms}};
    json.update(describe_setting(request, session));
    json["steps"] = describe_steps(session, step_ms);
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
        fmt::print("{}\n", json_text(describe(request, session, *times, step_ms)));
    } else {
        if (request.steps) print_steps(model, step_ms.data());
        print_timing(session.get(), times.get());
    }
    return Exit::done;
}

} // namespace quench
