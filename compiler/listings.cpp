#include "compiler/listings.h"

#include "compiler/emit/c_text.h"
#include "compiler/system/files.h"
#include "graph/error.h"
#include "graph/rewrite.h"

namespace quench {
namespace {

const std::map<Listing, std::string> kernel_extensions = {
    {Listing::schedule, "schedule.txt"}, {Listing::stmt, "stmt"}, {Listing::html, "html"}, {Listing::assembly, "s"}};

std::string name_of(const Node &node) { return fmt::format("t{}", node.id); }

std::string origins_text(const std::vector<std::string> &origins) {
    std::string text;
    for (const std::string &origin : origins) text += " " + c_string(origin);
    return text;
}

std::string text_of(const Node &node) {
    constexpr const char *kinds[] = {"input",  "constant", "map",  "concat",  "routine",
                                     "extent", "check",    "loop", "gathered"};
    static_assert(std::size(kinds) == std::variant_size_v<decltype(Node::definition)>);
    const auto *map = node.is_constant ? nullptr : std::get_if<Map>(&node.definition);
    const char *kind = node.is_constant ? "constant" : map && map->product ? "product" : kinds[node.definition.index()];
    std::string text = fmt::format("{}: {}{} = {}", name_of(node), name_of(node.type), text_of(node.shape), kind);
    if (node.is_constant) return text + "\n";
    for (const Node *operand : operands_of(node)) text += " " + name_of(*operand);
    if (!node.origins.empty()) text += "    //" + origins_text(node.origins);
    if (map) text += fmt::format("\nat {}:\n{}", text_of(map->indices), text_of(map->formula));
    return text + "\n";
}

/// Each kernel's files are named after the first step that calls it.
std::map<int, std::string> stems_of(const Program &program) {
    std::map<int, std::string> stems;
    for (size_t step = 0; step < program.calls.size(); step++) {
        if (const auto *run = std::get_if<Call::RunKernel>(&program.calls[step].action))
            stems.try_emplace(run->kernel, fmt::format("step{:03}", step));
    }
    return stems;
}

} // namespace

Listings::Listings(const std::set<Listing> &wanted, std::filesystem::path folder, const std::string &prefix,
                   const Target &target)
    : wanted_(wanted), folder_(std::move(folder)), prefix_(prefix + "." + target.name + ".") {}

std::filesystem::path Listings::add_file(const std::string &what) {
    return folder_ / files_.emplace_back(prefix_ + what);
}

void Listings::add_graph(std::string_view pass, const Graph &graph) {
    if (!wanted_.contains(Listing::graph)) return;
    std::string text;
    for (const Node *node : graph.live_nodes()) text += text_of(*node);
    for (const Port &port : graph.outputs)
        text += fmt::format("output {} = {}\n", c_string(port.name), name_of(*port.tensor.node()));
    write_whole_file(add_file(fmt::format("graph{}.{}.txt", graphs_++, pass)), text);
}

std::vector<ListingFiles> Listings::add_kernels(const Program &program) {
    std::vector<ListingFiles> files(program.kernels.size());
    for (const auto &[kernel, stem] : stems_of(program)) {
        for (const auto &[listing, extension] : kernel_extensions) {
            if (wanted_.contains(listing)) files[kernel][listing] = add_file(fmt::format("{}.{}", stem, extension));
        }
    }
    return files;
}

void Listings::add_index(const Program &program) {
    if (wanted_.empty()) return;
    const std::map<int, std::string> stems = stems_of(program);
    std::string index = "files\tstep\tkernel\tschedule\tnodes\n";
    for (size_t step = 0; step < program.calls.size(); step++) {
        const auto *run = std::get_if<Call::RunKernel>(&program.calls[step].action);
        if (!run) continue;
        const Kernel &kernel = program.kernels[run->kernel];
        index += fmt::format("{}\t{}\t{}\t{}\t{}\n", stems.at(run->kernel), step, kernel.signature,
                             text_of(kernel.choice), origins_text(program.calls[step].origins));
    }
    write_whole_file(add_file("index.tsv"), index);
}

} // namespace quench
