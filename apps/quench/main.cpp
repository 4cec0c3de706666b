// The quench command's command line.
#include "apps/host/harness.h"
#include "apps/quench/commands.h"
#include "apps/quench/option_values.h"
#include "apps/quench/progress.h"
#include "apps/quench/version.h"
#include "apps/workbench/schedule_file.h"

#include <CLI/CLI.hpp>

#include <csignal>
#include <ranges>

namespace quench {
namespace {

/// Shows an option with the form of its value alone. Its help and its errors say the rest.
struct PlainHelp : CLI::Formatter {
    std::string make_option_opts(const CLI::Option *option) const override {
        const std::string form = option->get_type_name();
        return option->get_type_size() == 0 ? "" : " " + form.substr(0, form.find(':'));
    }
};

/// An option that may be given many times, with one value each time.
CLI::Option *add_repeated(CLI::App &app, const std::string &name, const std::string &form, const std::string &help,
                          const std::function<void(const std::string &)> &take) {
    const auto take_all = [take](const std::vector<std::string> &values) { std::ranges::for_each(values, take); };
    return app.add_option_function<std::vector<std::string>>(name, take_all, help)
        ->type_name(form)
        ->allow_extra_args(false);
}

void add_model(CLI::App &app, Request &request) {
    app.add_option("MODEL", request.compile.model, "An ONNX file")->type_name("")->required();
}

void add_import_options(CLI::App &app, Request &request) {
    ImportOptions &options = request.compile.import;
    app.option_defaults()->group("Model");
    add_repeated(app, "--dim", "NAME=SIZE", "Fixes a dimension; NAME=MIN..MAX:TYPICAL leaves it free in a range",
                 [&](const std::string &text) { add_dim(options, text); });
    add_repeated(app, "--shape", "INPUT=N,...", "Sets an input's shape, even a fixed one",
                 [&](const std::string &text) { add_shape(options, text); });
    add_repeated(app, "--bind", "INPUT=FILE", "Makes an input a constant, from a .npy or .pb file",
                 [&](const std::string &text) { request.option_files.push_back(add_binding(options, text)); });
    add_repeated(app, "--keep", "TENSOR", "Adds a tensor to the outputs",
                 [&](const std::string &name) { options.kept.push_back(name); });
    app.add_flag("--integer-outputs", options.integer_outputs, "Drops the DequantizeLinear before outputs");
}

void add_compile_options(CLI::App &app, Request &request, const std::string &default_target) {
    add_import_options(app, request);
    CompileOptions &options = request.compile;
    ScheduleOptions &schedule = options.schedule;
    app.option_defaults()->group("Code");
    add_repeated(app, "--target", "T,...",
                 fmt::format("host, {}\nor a Halide target. Default: {}",
                             fmt::join(std::views::transform(named_targets(), &Target::name), ", "), default_target),
                 [&](const std::string &name) { options.targets.push_back(parse_target(name)); })
        ->delimiter(',');
    app.add_option_function<std::string>(
           "--optimize", [&](const std::string &goal) { schedule.optimize_size = goal == "size"; },
           "size stores every quantized weight as one byte. Default: speed")
        ->type_name("GOAL")
        ->check(CLI::IsMember({"speed", "size"}));
    app.add_flag_callback("--no-fuse", [&] { schedule.fuse = false; }, "Keeps layers in separate kernels");
    app.add_option_function<int64_t>(
           "--l2-cache", [&](int64_t kib) { schedule.cache_bytes = kib * 1024; },
           "Tensors that outgrow it are computed a few images, heads or rows at a time. Default: 1024")
        ->type_name("KIB")
        ->check(CLI::Range(1, 1 << 20));
    app.add_option("--cc", options.cc, "The C compiler for the target. Default: $CC")->type_name("PROGRAM");
}

void add_only(CLI::App &app, Request &request, const std::string &what) {
    add_repeated(app, "--only", "TEXT", what + " only the kernels whose name contains this",
                 [&](const std::string &text) { request.compile.schedule.only.push_back(text); });
}

/// Options take effect in the order in which they were added, so the scheduler is known before its settings.
void add_schedule_options(CLI::App &app, Request &request) {
    ScheduleOptions &schedule = request.compile.schedule;
    app.option_defaults()->group("Schedule");
    const auto take_schedule = [&](const std::string &value) {
        std::ranges::copy(set_schedule(schedule, request.schedule_name = value),
                          std::back_inserter(request.option_files));
    };
    app.add_option_function<std::string>("--schedule", take_schedule,
                                         "hand (the default), plain, auto, Adams2019, Mullapudi2016, Li2018,\na file "
                                         "from tune, or your own library.so")
        ->type_name("S");
    add_repeated(app, "--param", "NAME=VALUE", "Sets a parameter of the autoscheduler",
                 [&](const std::string &text) { add_parameter(schedule.all, text); });
    add_repeated(app, "--knob", "NAME=N", "Overrides a choice of algorithm, or of the hand schedules",
                 [&](const std::string &text) { add_knob(schedule.all, text); });
    add_only(app, request, "Applies those three to");
    app.add_option("--time-limit", schedule.time_limit, "Seconds for an autoscheduled kernel. Default: 300")
        ->type_name("S")
        ->check(CLI::Range(0.001, 1e6));
    app.add_flag("--fallback", schedule.fall_back,
                 "Takes the hand schedule where an autoscheduler fails or is too slow");
}

void add_require_integer(CLI::App &app, Request &request) {
    app.add_flag("--require-integer", request.require_integer, "Refuses a Conv or MatMul that would run in float");
}

void add_threads(CLI::App &app, Request &request) {
    app.add_option("--threads", request.threads, "Default: 1")->type_name("N")->check(CLI::Range(1, int(MAX_THREADS)));
}

void add_image_options(CLI::App &app, ImageOptions &options) {
    app.option_defaults()->group("Images");
    const auto use_imagenet = [&](const std::string &) {
        options = {{.mean = {123.675F, 116.28F, 103.53F}, .deviation = {58.395F, 57.12F, 57.375F}}, 0.875};
    };
    app.add_option_function<std::string>("--preset", use_imagenet, "imagenet: its usual crop, mean and deviation")
        ->type_name("NAME")
        ->check(CLI::IsMember({"imagenet"}));
    for (CLI::Option *option :
         {app.add_option("--mean", options.normalization.mean,
                         "Subtracted from pixels of 0 to 255; one value, or one a channel"),
          app.add_option("--std", options.normalization.deviation, "Then divides them")->check(CLI::PositiveNumber)})
        option->type_name("X,...")->delimiter(',')->allow_extra_args(false)->excludes("--preset");
    app.add_flag("--bgr", options.normalization.bgr, "The model wants blue first")->excludes("--preset");
}

/// For commands that read no input files, since these options change what the inputs are.
void add_input_form_options(CLI::App &app, Request &request) {
    ImportOptions &options = request.compile.import;
    app.option_defaults()->group("Model");
    app.add_flag("--integer-inputs", options.integer_inputs, "Drops the QuantizeLinear after inputs");
    add_image_options(app, request.image);

    static const std::map<std::string, PixelOrder> orders = {
        {"rgb", PixelOrder::rgb}, {"bgr", PixelOrder::bgr}, {"grey", PixelOrder::grey}};
    // Options take effect in the order in which they were added, so the normalization is known by now.
    const auto take_pixels = [&](const std::string &order) {
        options.pixels = {orders.at(order), request.image.normalization};
    };
    CLI::Option *pixels = app.add_option_function<std::string>("--pixels", take_pixels,
                                                               "Takes images as rows of bytes: rgb, bgr or grey");
    pixels->type_name("ORDER")->check(CLI::IsMember(orders))->excludes("--integer-inputs");
    for (const char *name : {"--preset", "--mean", "--std", "--bgr"}) app.get_option(name)->needs(pixels);
}

/// For commands that call the library here.
void add_running_options(CLI::App &app, Request &request) {
    add_threads(app, request);
    add_compile_options(app, request, "host");
    add_schedule_options(app, request);
}

void define_check(CLI::App &app, Request &request) {
    add_model(app, request);
    add_require_integer(app, request);
    add_import_options(app, request);
    add_input_form_options(app, request);
    app.footer("Example:\n  quench check model.onnx --dim batch=1");
}

void define_compile(CLI::App &app, Request &request) {
    add_model(app, request);
    add_require_integer(app, request);
    app.add_option("-o,--output", request.output_folder, "Receives libNAME.a and NAME.h")->type_name("DIR")->required();
    app.add_option("--name", request.compile.name, "The symbols' prefix. Default: the file's stem")->type_name("NAME");
    app.add_flag("--shared", request.compile.shared, "Also writes libNAME.so");
    app.add_flag("--exe", request.executable, "Also writes NAME, a program that runs and times the model");
    app.add_option("--depfile", request.depfile, "Lists the files that were read, for Make or Ninja")
        ->type_name("FILE");
    static const std::map<std::string, Listing> listings = {{"schedule", Listing::schedule},
                                                            {"stmt", Listing::stmt},
                                                            {"html", Listing::html},
                                                            {"assembly", Listing::assembly},
                                                            {"graph", Listing::graph}};
    add_repeated(app, "--emit", "WHAT,...", "Also writes listings of each kernel, or of the graph after each pass",
                 [&](const std::string &name) { request.compile.listings.insert(listings.at(name)); })
        ->delimiter(',')
        ->check(CLI::IsMember(listings));
    add_compile_options(app, request, "every variant of --arch, chosen at run time");
    app.add_option_function<std::string>(
           "--arch", [&](const std::string &name) { request.architecture = parse_target(name).architecture; },
           "x86-64 or arm64. Default: this machine's")
        ->type_name("ARCH")
        ->check(CLI::IsMember({"x86-64", "arm64"}))
        ->excludes("--target");
    add_schedule_options(app, request);
    add_input_form_options(app, request);
    app.footer("Examples:\n"
               "  quench compile mobilenet.onnx -o out --dim batch=1\n"
               "  quench compile mobilenet.onnx -o out --pixels bgr --preset imagenet\n"
               "  quench compile bert.onnx -o out --dim seq=1..512:128 --shared\n"
               "  quench compile yunet.onnx -o out --shape input=1,3,256,320 --arch arm64 --exe");
}

void define_run(CLI::App &app, Request &request) {
    add_model(app, request);
    app.add_option("INPUT", request.inputs, ".npy, .pb, PNG or JPEG files, in the model's order")->type_name("...");
    app.add_option("-o,--output", request.output_folder, "Receives output_N.npy")->type_name("DIR");
    app.add_option("--top", request.top, "Names the best classes of the first output")
        ->type_name("K")
        ->check(CLI::Range(1, std::numeric_limits<int>::max()));
    app.add_option("--labels", request.labels, "The classes' names, one to a line")->type_name("FILE");
    add_running_options(app, request);
    add_image_options(app, request.image);
    app.footer("Examples:\n"
               "  quench run mobilenet.onnx cat.jpg --preset imagenet --top 5 --labels synset.txt\n"
               "  quench run bert.onnx ids.npy mask.npy -o results");
}

void define_verify(CLI::App &app, Request &request) {
    app.add_option("CASE_DIR", request.cases, "Folders with model.onnx, test_data_set_N/ and perhaps case.json")
        ->type_name("...")
        ->required();
    add_running_options(app, request);
    app.footer("Example:\n  quench verify cases/* --schedule plain");
}

void add_timing_options(CLI::App &app, Request &request) {
    app.add_option("--input", request.inputs, "A file for each input, as for run. Default: made-up data")
        ->type_name("FILE...");
    app.add_option("--seconds", request.seconds, "How long to measure. Default: 2")
        ->type_name("S")
        ->check(CLI::Range(0.0, 86400.0));
}

void define_bench(CLI::App &app, Request &request) {
    add_model(app, request);
    add_timing_options(app, request);
    app.add_flag("--steps", request.steps, "Also times each step, and names its kernel");
    app.add_flag("--json", request.json, "Prints an object with median_ms, the samples and the setting");
    add_running_options(app, request);
    add_image_options(app, request.image);
    app.footer("Examples:\n"
               "  quench bench mobilenet.onnx --dim batch=1 --threads 2\n"
               "  quench bench bert.onnx --input ids.npy mask.npy --steps");
}

void define_explain(CLI::App &app, Request &request) {
    add_model(app, request);
    add_timing_options(app, request);
    app.add_option("--against", request.against, "Puts a second schedule beside the first")->type_name("S");
    app.add_flag("--json", request.json, "Prints an object in place of the table");
    app.add_option("--html", request.html, "Also writes a page with a roofline, time bars and the workspace")
        ->type_name("FILE");
    add_require_integer(app, request);
    add_running_options(app, request);
    add_image_options(app, request.image);
    app.footer("Examples:\n"
               "  quench explain mobilenet.onnx --dim batch=1 --html mobilenet.html\n"
               "  quench explain mobilenet.onnx --dim batch=1 --against auto --only depthwise");
}

void define_tune(CLI::App &app, Request &request) {
    add_model(app, request);
    app.add_option("-o,--output", request.tune.file, "The schedule file. If it exists, tuning goes on from there")
        ->type_name("FILE")
        ->required();
    app.add_option("--budget", request.tune.budget, "How long to search. Default: 120")
        ->type_name("SECONDS")
        ->check(CLI::Range(0.0, 1e6));
    add_only(app, request, "Tunes");
    add_threads(app, request);
    add_compile_options(app, request, "host");
    add_input_form_options(app, request);
    app.footer("Example:\n"
               "  quench tune mobilenet.onnx --dim batch=1 -o mobilenet.json --budget 600\n"
               "  quench compile mobilenet.onnx --dim batch=1 -o out --schedule mobilenet.json");
}

void define_peak(CLI::App &app, Request &request) {
    app.add_option_function<std::string>(
           "--target", [&](const std::string &name) { request.compile.targets = {parse_target(name)}; },
           "Default: host")
        ->type_name("T");
    app.footer("Example:\n  quench peak --target x86-64-avx2");
}

struct Command {
    const char *name, *summary;
    void (*define)(CLI::App &, Request &);
    Exit (*execute)(const Request &);
};

constexpr Command commands[] = {
    {"check", "Says whether a model can be compiled, or lists every node that cannot", define_check, check_command},
    {"compile", "Writes a static library and a C header", define_compile, compile_command},
    {"run", "Compiles a model and runs it on some files", define_run, run_command},
    {"verify", "Compares results with those in ONNX backend-test folders", define_verify, verify_command},
    {"bench", "Times a model", define_bench, bench_command},
    {"explain", "Shows each kernel's nodes, schedule, time and share of the core's peak", define_explain,
     explain_command},
    {"tune", "Measures schedules and writes the best to a file", define_tune, tune_command},
    {"peak", "Measures the limits of one core, as JSON", define_peak, peak_command},
};

/// The build tree, an installation and the wheel are all laid out alike.
[[noreturn]] void print_cmake_dir() {
    const std::filesystem::path prefix = std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path();
    fmt::print("{}\n", (prefix / "share/cmake/Quench").string());
    throw CLI::Success();
}

Exit execute(int argc, char **argv) {
    Request request;
    request.compile.progress = progress_on_stderr();
    request.compile.warn = [](const std::string &message) { fmt::print(stderr, "quench: warning: {}\n", message); };

    CLI::App app("Quench compiles a quantized ONNX model into a static library and a C header.", "quench");
    app.formatter(std::make_shared<PlainHelp>());
    app.set_version_flag("--version",
                         fmt::format("quench {} (Halide {}, ONNX {})", quench_version, halide_version, onnx_version));
    app.add_flag_callback("--cmake-dir", print_cmake_dir, "Prints the folder of the CMake package, for Quench_DIR");
    app.require_subcommand(0, 1);
    for (const Command &command : commands) command.define(*app.add_subcommand(command.name, command.summary), request);
    app.footer("Examples:\n"
               "  quench compile model.onnx -o out\n"
               "  quench run model.onnx cat.jpg --preset imagenet --top 5\n"
               "  quench bench --help\n\n"
               "Exit status: 0 done; 1 verify found a difference; 2 the model, an input or the command line was\n"
               "refused; 3 a bug in Quench. QUENCH_CACHE moves the kernel cache.");
    try {
        app.parse(argc, argv);
    } catch (const CLI::ParseError &error) {
        return app.exit(error) == 0 ? Exit::done : Exit::refused;
    }

    for (const Command &command : commands)
        if (app.got_subcommand(command.name)) return command.execute(request);
    fmt::print(stderr, "{}", app.help());
    return Exit::refused;
}

} // namespace
} // namespace quench

int main(int argc, char **argv) try {
    std::signal(SIGCHLD, SIG_DFL); // if the parent ignored it, no child's status could be read
    const quench::Exit status = quench::execute(argc, argv);
    if (std::fflush(stdout) != 0 || std::ferror(stdout)) quench::refuse("cannot write to the standard output");
    return int(status);
} catch (...) {
    const quench::Outcome outcome = quench::outcome_of_exception();
    std::fflush(stdout);
    std::fprintf(stderr, "quench: %s\n", outcome.message.c_str());
    return int(outcome.status);
}
