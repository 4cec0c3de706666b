#include "apps/quench/commands.h"
#include "apps/standalone/link.h"
#include "compiler/system/files.h"
#include "importer/float_nodes.h"

namespace quench {
namespace {

namespace fs = std::filesystem;

std::string escaped_for_make(const fs::path &file) {
    std::string text;
    for (const char c : absolute(file).string()) {
        // Make would pass what follows to a shell, and no escape serves both it and Ninja.
        if (c == '\n' || c == ';')
            refuse("--depfile cannot name {}, whose path holds a line break or a semicolon", file.string());
        if (c == ' ' || c == '#' || c == ':') text += '\\';
        if (c == '$') text += '$';
        text += c;
    }
    return text;
}

std::string prerequisites_of(const Request &request) {
    escaped_for_make(request.output_folder); // refuses the rule's target before anything is written
    std::string text = escaped_for_make(request.compile.model);
    for (const auto &files : {external_data_files(request.compile.model), request.option_files})
        for (const fs::path &file : files) text += " " + escaped_for_make(file);
    for (const std::string &file : request.compile.schedule.all.files()) text += " " + escaped_for_make(file);
    return text;
}

} // namespace

Exit compile_command(const Request &request) {
    if (request.require_integer) require_integer_products(request.compile.model, request.compile.import);
    CompileOptions options = request.compile;
    if (options.targets.empty())
        options.targets = variants_of(request.architecture.value_or(parse_target("host").architecture));
    if (request.executable) options.extra_files = link_standalone;
    const std::string prerequisites = request.depfile.empty() ? "" : prerequisites_of(request);
    const Artifacts artifacts = compile(options, request.output_folder);
    if (!request.depfile.empty())
        write_whole_file(request.depfile, fmt::format("{}: {}\n", escaped_for_make(artifacts.archive), prerequisites));

    std::vector<fs::path> files = {artifacts.header, artifacts.cpp_header, artifacts.archive, artifacts.shared};
    files.insert(files.end(), artifacts.extra_files.begin(), artifacts.extra_files.end());
    for (const fs::path &file : files)
        if (!file.empty()) fmt::print("wrote {} ({} bytes)\n", file.string(), file_size(file));
    if (!artifacts.listings.empty())
        fmt::print("wrote {} listings; start at {}\n", artifacts.listings.size(), artifacts.listings.back().string());
    return Exit::done;
}

} // namespace quench
