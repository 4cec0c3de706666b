#include "apps/quench/commands.h"

namespace quench {

Exit compile_command(const Request &request) {
    CompileOptions options = request.compile;
    if (options.targets.empty()) options.targets = variants_of(parse_target("host").architecture);
    const Artifacts artifacts = compile(options, request.output_folder);
    for (const std::filesystem::path &file : {artifacts.header, artifacts.archive, artifacts.shared})
        if (!file.empty()) fmt::print("wrote {} ({} bytes)\n", file.string(), file_size(file));
    return Exit::done;
}

} // namespace quench
