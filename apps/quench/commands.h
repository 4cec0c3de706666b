// What each subcommand does, once its command line is parsed.
#pragma once
#include "apps/quench/image.h"
#include "apps/workbench/tuner.h"

namespace quench {

enum class Exit : uint8_t { done = 0, difference = 1, refused = 2, bug = 3 };

/// Everything that a command line can say. Each command reads its own part.
struct Request {
    CompileOptions compile;
    std::filesystem::path output_folder;
    bool executable = false;
    std::optional<Architecture> architecture;
    std::filesystem::path depfile;
    std::vector<std::filesystem::path> option_files; ///< read by options, such as --bind

    std::vector<std::filesystem::path> inputs;
    ImageOptions image;
    int threads = 1;

    int top = 0;
    std::filesystem::path labels;

    std::vector<std::filesystem::path> cases;

    double seconds = 2;
    bool json = false, steps = false;

    std::string schedule_name = "hand", against; ///< as the command line has them
    std::filesystem::path html;
    bool require_integer = false;
    TuneOptions tune;
};

Exit check_command(const Request &request);
Exit compile_command(const Request &request);
Exit run_command(const Request &request);
Exit verify_command(const Request &request);
Exit bench_command(const Request &request);
Exit explain_command(const Request &request);
Exit peak_command(const Request &request);
Exit tune_command(const Request &request);

struct Outcome {
    Exit status = Exit::done;
    std::string message;
};

/// Call in a catch block: what the exception means for the user.
Outcome outcome_of_exception();

} // namespace quench
