// The report of `quench explain`, for a terminal.
#include "apps/workbench/report.h"

#include <algorithm>

namespace quench {
namespace {

using Row = std::vector<std::string>;

/// A name from a model cannot move the cursor.
std::string printable(std::string text) {
    std::ranges::replace_if(text, [](char c) { return std::iscntrl(uint8_t(c)) != 0; }, '?');
    return text;
}

/// `sides` has '<' or '>' for each column.
std::string aligned(const std::vector<Row> &rows, std::string_view sides) {
    std::vector<size_t> widths(sides.size());
    for (const Row &row : rows) {
        for (size_t i = 0; i < row.size(); i++) widths[i] = std::max(widths[i], row[i].size());
    }
    std::string text;
    for (const Row &row : rows) {
        for (size_t i = 0; i < row.size(); i++) {
            const std::string gap(widths[i] - row[i].size(), ' ');
            text += printable(sides[i] == '<' ? row[i] + gap : gap + row[i]) + "  ";
        }
        text.resize(text.find_last_not_of(' ') + 1);
        text += '\n';
    }
    return text;
}

std::string number(const Json &step, const char *key, double scale, int decimals, const char *unit = "") {
    return step.contains(key) ? fmt::format("{:.{}f}{}", step[key].get<double>() * scale, decimals, unit) : "";
}

std::string steps_table(const Json &report) {
    const Json &runs = report["runs"];
    const bool is_pair = runs.size() > 1;
    std::vector<Row> rows = {{"step", "kernel", "KB"}};
    std::string sides = "><>";
    for (size_t i = 0; i < runs.size(); i++) {
        rows[0].insert(rows[0].end(), {"scheduler", "algorithm", "tile", "instruction", "us", "GMAC/s", "of peak"});
        sides += "<<<<>>>";
    }
    if (is_pair) rows[0].emplace_back("ratio");
    rows[0].emplace_back("nodes");

    for (const Json &first : runs[0]["steps"]) {
        Row &row = rows.emplace_back(
            Row{std::to_string(rows.size() - 1), first["kernel"], number(first, "bytes_moved", 1e-3, 0)});
        std::vector<Json> steps = {first};
        if (is_pair)
            steps.push_back(first.contains("counterpart") ? runs[1]["steps"][first["counterpart"].get<size_t>()]
                                                          : Json::object());
        for (const Json &step : steps) {
            for (const char *key : {"scheduler", "algorithm", "tile", "instruction"})
                row.push_back(step.value(key, ""));
            row.insert(row.end(), {number(step, "median_ms", 1e3, 1), number(step, "gmacs", 1, 1),
                                   number(step, "share_of_peak", 100, 0, "%")});
        }
        if (is_pair) row.push_back(number(steps[1], "median_ms", 1 / first["median_ms"].get<double>(), 2));
        row.push_back(fmt::to_string(fmt::join(first["nodes"].get<Row>(), ", ")));
    }
    return aligned(rows, sides + (is_pair ? "><" : "<"));
}

} // namespace

std::string table_of(const Json &report) {
    std::string text = steps_table(report) + "\n";
    for (const Json &run : report["runs"]) {
        text += fmt::format("{}: {} ms; its steps add up to {} ms; workspace {} bytes\n", run.value("schedule", ""),
                            number(run, "median_ms", 1, 3), number(run, "steps_ms", 1, 3),
                            run["workspace"]["bytes"].dump());
    }
    const Json &peak = report["peak"];
    text += fmt::format("one core of {} peaks at {} GMAC/s with {} and {} with {}, and reads {} GB/s\n",
                        report.value("cpu", ""), number(peak, "integer_gmacs", 1, 0),
                        peak.value("integer_instruction", ""), number(peak, "float_gmacs", 1, 0),
                        peak.value("float_instruction", ""), number(peak, "read_gbytes_per_s", 1, 0));
    if (report["float_nodes"].empty()) return text + "no node runs in float\n";
    std::vector<Row> rows = {{"in float", "operator", "because"}};
    for (const Json &node : report["float_nodes"]) rows.push_back({node["name"], node["operator"], node["reason"]});
    return text + "\n" + aligned(rows, "<<<");
}

} // namespace quench
