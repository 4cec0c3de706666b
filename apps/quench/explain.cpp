#include "apps/quench/setting.h"
#include "apps/workbench/schedule_file.h"
#include "apps/workbench/turns.h"
#include "compiler/system/files.h"
#include "importer/float_nodes.h"

#include <numeric>

namespace quench {
namespace {

constexpr int64_t mebibyte = 1 << 20;

Json describe_run(const std::string &schedule, const Session &session, const Samples &samples, const Json &peak) {
    std::vector<double> step_ms;
    std::ranges::transform(samples.steps, std::back_inserter(step_ms), median);
    return {{"schedule", schedule},
            {"median_ms", median(samples.whole)},
            {"steps_ms", std::accumulate(step_ms.begin(), step_ms.end(), 0.0)},
            {"steps", describe_steps(session, step_ms, peak)},
            {"workspace", describe_workspace(session)}};
}

/// The nth step with some kernel goes with the nth of the other run.
void pair_steps(Json &steps, const Json &others) {
    std::multimap<std::string, size_t> unpaired;
    for (size_t i = 0; i < others.size(); i++) unpaired.emplace(others[i]["kernel"], i);
    for (Json &step : steps) {
        const auto [first, end] = unpaired.equal_range(step["kernel"]);
        if (first == end) continue;
        step["counterpart"] = first->second;
        unpaired.erase(first);
    }
}

} // namespace

Exit explain_command(const Request &request) {
    Request other = request;
    other.compile.schedule.all = {};
    other.compile.schedule.by_target.clear();
    if (!request.against.empty()) set_schedule(other.compile.schedule, request.against);

    const Session session = open_session(request);
    const ImportOptions &import = session.library().import_options();
    if (request.require_integer) require_integer_products(request.compile.model, import);
    std::optional<Session> rival;
    std::vector<const Session *> sessions = {&session};
    if (!request.against.empty()) sessions.push_back(&rival.emplace(open_session(other)));
    const std::vector<Samples> samples = time_in_turns(sessions, request.seconds, 3);

    Json report = describe_setting(request, session);
    const auto working_set = int64_t(file_size(request.compile.model) + session.get()->workspace_size);
    const Json peak = report["peak"] =
        describe_peak(parse_target(report["target"]), std::clamp(working_set, mebibyte / 16, 256 * mebibyte));
    Json runs = Json::array({describe_run(request.schedule_name, session, samples[0], peak)});
    if (rival) {
        runs.push_back(describe_run(request.against, *rival, samples[1], peak));
        pair_steps(runs[0]["steps"], runs[1]["steps"]);
    }
    report["runs"] = runs;
    report["float_nodes"] = Json::array();
    for (const FloatNode &node : float_nodes(request.compile.model, import))
        report["float_nodes"].push_back({{"name", node.name}, {"operator", node.op_type}, {"reason", node.reason}});

    fmt::print("{}", request.json ? json_text(report) + "\n" : table_of(report));
    if (!request.html.empty()) write_whole_file(request.html, page_of(report));
    return Exit::done;
}

Exit peak_command(const Request &request) {
    const Target target = request.compile.targets.empty() ? parse_target("host") : request.compile.targets.front();
    if (!host_can_run(target)) refuse("this CPU cannot run {} code", target.name);
    fmt::print("{}\n", json_text(describe_peak(target, 256 * mebibyte)));
    return Exit::done;
}

} // namespace quench
