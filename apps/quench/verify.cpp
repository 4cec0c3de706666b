#include "apps/host/runner.h"
#include "apps/host/tensor_file.h"
#include "apps/quench/commands.h"

#include <nlohmann/json.hpp>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>

namespace quench {
namespace {

namespace fs = std::filesystem;

tolerance read_tolerance(const fs::path &file) {
    const tolerance usual = default_tolerance();
    if (!exists(file)) return usual;
    try {
        const auto json = nlohmann::json::parse(std::ifstream(file));
        return {json.value("max_steps", usual.max_steps), json.value("atol", usual.atol),
                json.value("rtol", usual.rtol), json.value("max_rms", usual.max_rms)};
    } catch (const nlohmann::json::exception &error) {
        refuse("cannot read {}: {}", file.string(), error.what());
    }
}

std::vector<fs::path> find_data_sets(const fs::path &folder) {
    std::vector<fs::path> sets;
    for (const fs::path &entry : fs::directory_iterator(folder))
        if (entry.filename().string().starts_with("test_data_set_")) sets.push_back(entry);
    if (sets.empty()) refuse("{} has no test_data_set_N folder", folder.string());
    std::ranges::sort(sets, {}, [](const fs::path &set) { return std::pair(set.native().size(), set); });
    return sets;
}

/// KIND_0.pb, KIND_1.pb and so on, or the same in .npy.
std::vector<Array> read_numbered(const fs::path &set, std::string_view kind) {
    std::vector<Array> arrays;
    while (true) {
        fs::path file = set / fmt::format("{}_{}.pb", kind, arrays.size());
        if (!exists(file) && !exists(file.replace_extension(".npy"))) return arrays;
        arrays.push_back(read_tensor_file(file));
    }
}

/// Describes each output that is not as expected.
std::vector<std::string> differences_in(Runner &runner, const fs::path &set, int threads, tolerance allowed) {
    const Session session = runner.open(read_numbered(set, "input"), threads);
    const quench_model &model = *session.get()->model;
    const std::vector<Array> expected = read_numbered(set, "output");
    if (std::ssize(expected) != model.output_count)
        refuse("{} holds {} outputs, but the model has {}", set.string(), expected.size(), model.output_count);
    if (const problem found = session_call(session.get(), nullptr)) return {found};

    std::vector<std::string> differences;
    for (int i = 0; i < model.output_count; i++) {
        const tensor wanted = view_of(expected[i]);
        if (const problem found = compare_tensors(model.outputs[i].name, &session.get()->outputs[i], &wanted, allowed))
            differences.emplace_back(found);
    }
    return differences;
}

Outcome verify_case(const Request &request, const fs::path &folder) try {
    if (!is_directory(folder))
        refuse("{} is not a folder; a case holds model.onnx and test_data_set_N/", folder.string());
    const tolerance allowed = read_tolerance(folder / "case.json");
    CompileOptions options = request.compile;
    options.model = folder / "model.onnx";
    Runner runner(options);

    std::vector<std::string> lines;
    for (const fs::path &set : find_data_sets(folder))
        for (const std::string &difference : differences_in(runner, set, request.threads, allowed))
            lines.push_back(set.filename().string() + ": " + difference);
    return {lines.empty() ? Exit::done : Exit::difference, fmt::to_string(fmt::join(lines, "\n"))};
} catch (...) {
    return outcome_of_exception();
}

/// The verdict and the case's name, then the reasons, indented.
Exit report(const fs::path &folder, const Outcome &outcome) {
    const char *verdict = outcome.status == Exit::done ? "PASS" : outcome.status == Exit::refused ? "REFUSED" : "FAIL";
    const fs::path normal = (absolute(folder) / "").lexically_normal();
    std::string text = fmt::format("{} {}\n", verdict, normal.parent_path().filename().string());
    std::istringstream reasons(outcome.message);
    for (std::string line; std::getline(reasons, line);) text += "    " + line + "\n";
    fmt::print("{}", text);
    std::fflush(stdout);
    return outcome.status;
}

/// In a process of its own, so that even a crash costs only this case.
Exit verify_in_child(const Request &request, const fs::path &folder) {
    const pid_t child = fork();
    if (child < 0) refuse("cannot start a process: {}", std::strerror(errno));
    if (child == 0) _exit(int(report(folder, verify_case(request, folder))));
    int status = 0;
    invariant(waitpid(child, &status, 0) == child, "lost the process that verifies a case");
    if (WIFEXITED(status)) return Exit(std::min(WEXITSTATUS(status), int(Exit::bug)));
    return report(folder, {Exit::bug, fmt::format("a bug in Quench: {}", strsignal(WTERMSIG(status)))});
}

} // namespace

Exit verify_command(const Request &request) {
    std::map<Exit, int> counts;
    for (const fs::path &folder : request.cases) counts[verify_in_child(request, folder)]++;
    if (request.cases.size() > 1)
        fmt::print(stderr, "{} passed, {} differed, {} refused, {} hit a bug\n", counts[Exit::done],
                   counts[Exit::difference], counts[Exit::refused], counts[Exit::bug]);
    for (const Exit gravest : {Exit::bug, Exit::difference, Exit::refused})
        if (counts[gravest] > 0) return gravest;
    return Exit::done;
}

} // namespace quench
