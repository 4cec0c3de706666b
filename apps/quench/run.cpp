#include "apps/host/runner.h"
#include "apps/quench/commands.h"
#include "apps/quench/inputs.h"
#include "compiler/system/files.h"
#include "compiler/system/temporary_folder.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <sstream>

namespace quench {
namespace {

std::vector<std::string> read_labels(const std::filesystem::path &file) {
    std::string text = read_whole_file(file);
    if (text.find('\0') != std::string::npos) refuse("{} is UTF-16 or binary; save it as UTF-8 text", file.string());
    if (const std::string_view byte_order_mark = "\xEF\xBB\xBF"; text.starts_with(byte_order_mark))
        text.erase(0, byte_order_mark.size());
    std::istringstream stream(text);
    std::vector<std::string> labels;
    for (std::string line; std::getline(stream, line);)
        labels.push_back(line.erase(line.find_last_not_of(" \t\r") + 1));
    while (!labels.empty() && labels.back().empty()) labels.pop_back();
    if (labels.empty()) refuse("{} holds no labels; it needs one line for each class", file.string());
    return labels;
}

/// Ranks the scores of each item in the batch.
void print_best_classes(const Array &output, size_t top, const std::vector<std::string> &labels) {
    const std::vector<double> scores = output.to<double>();
    if (scores.empty()) return;
    const size_t items = output.shape.size() > 1 ? output.shape[0] : 1;
    const size_t classes = scores.size() / items;
    if (!labels.empty() && labels.size() != classes)
        refuse("there are {} labels, but the first output has {} classes", labels.size(), classes);

    for (size_t item = 0; item < items; item++) {
        const auto score = [&](size_t index) { return scores[item * classes + index]; };
        std::vector<size_t> order(classes);
        std::iota(order.begin(), order.end(), 0);
        std::ranges::stable_sort(order, std::greater(),
                                 [&](size_t index) { return std::isnan(score(index)) ? -HUGE_VAL : score(index); });
        if (items > 1) fmt::print("item {}\n", item);
        for (const size_t index : std::span(order).first(std::min(top, classes)))
            fmt::print("{:10.4f}  class {}{}\n", score(index), index, labels.empty() ? "" : "  " + labels[index]);
    }
}

} // namespace

Exit run_command(const Request &request) {
    constexpr int default_top = 5;
    const auto labels = request.labels.empty() ? std::vector<std::string>() : read_labels(request.labels);
    if (!request.output_folder.empty()) require_writable_folder(request.output_folder);
    Runner runner(request.compile);
    Session session = runner.open(read_inputs(runner.signature(), request.inputs, request.image), request.threads);
    const std::vector<Array> outputs = session.run();

    if (!request.output_folder.empty()) {
        create_directories(request.output_folder);
        refuse_if(
            write_outputs(request.output_folder.c_str(), FORMAT_NPY, session.get()->outputs, int32_t(outputs.size())));
    }
    if (request.top > 0 || !labels.empty())
        print_best_classes(outputs.at(0), request.top > 0 ? request.top : default_top, labels);
    else
        session_print_outputs(session.get());
    return Exit::done;
}

} // namespace quench
