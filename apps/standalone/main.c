/* The program that `quench compile --exe` links with a model. MODEL is the name of its quench_model. */
#include "apps/harness/compare.h"
#include "apps/harness/files.h"
#include "apps/harness/timing.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

extern const quench_model MODEL;

enum { EXIT_DIFFERENCE = 1, EXIT_REFUSED = 2 };

static const char usage[] = "Usage: %1$s info                            inputs, outputs and free dimensions\n"
                            "       %1$s run INPUT... [-o DIR [--raw]]   writes DIR/output_N.npy, or .bin\n"
                            "       %1$s verify INPUT... --expect DIR    compares with DIR/output_N.npy\n"
                            "       %1$s bench [INPUT...]                times whole runs\n"
                            "       %1$s profile [INPUT...]              times each layer\n"
                            "\n"
                            "An INPUT is a .npy file, or else holds bare elements. Inputs are in the model's order.\n"
                            "  --dim NAME=N   a free dimension that no .npy file shows. Default: its typical value\n"
                            "  --threads N    default: 1\n"
                            "  --seconds S    how long to measure. Default: 2\n"
                            "  --max-steps N, --atol X, --rtol X   what verify allows. Default: 0, 1e-7, 1e-3\n"
                            "Exit status: 0 done; 1 verify found a difference; 2 refused.\n";

typedef struct request {
    quench_model model; /* with `dims` as its table */
    quench_dim_info *dims;
    const char *output_folder, *expected_folder;
    file_format output_format;
    int32_t threads;
    double seconds;
    tolerance allowed;
    char **files;
    int32_t file_count;
} request;

static void exit_if(problem found) {
    if (!found) return;
    fprintf(stderr, "%s: %s\n", MODEL.name, found);
    exit(EXIT_REFUSED);
}

static void *memory_for(size_t count, size_t size) {
    void *memory = NULL;
    exit_if(allocate(count * size, &memory));
    return memory;
}

static double parse_number(const char *option, const char *text, double min, double max, bool whole) {
    char *end = NULL;
    const double value = strtod(text, &end);
    if (end == text || *end || !(value >= min && value <= max) || (whole && value != (double)(int64_t)value))
        exit_if(problem_of("%s: expected %s from %.10g to %.10g, not '%s'", option, whole ? "an integer" : "a number",
                           min, max, text));
    return value;
}

static void fix_dim(request *r, char *text) {
    char *equals = strrchr(text, '=');
    if (!equals) exit_if(problem_of("--dim %s: expected NAME=N", text));
    *equals = '\0';
    for (int32_t d = 0; d < r->model.dim_count; d++) {
        quench_dim_info *dim = &r->dims[d];
        if (strcmp(dim->name, text) != 0) continue;
        dim->typical = (int64_t)parse_number(text, equals + 1, (double)dim->min, (double)dim->max, true);
        dim->min = dim->max = dim->typical;
        return;
    }
    exit_if(problem_of("there is no free dimension '%s'; `info` lists them", text));
}

static void parse_options(request *r, int argc, char **argv) {
    static const struct option options[] = {
        {"output", required_argument, NULL, 'o'},
        {"raw", no_argument, NULL, 'w'},
        {"expect", required_argument, NULL, 'e'},
        {"dim", required_argument, NULL, 'd'},
        {"threads", required_argument, NULL, 't'},
        {"seconds", required_argument, NULL, 's'},
        {"max-steps", required_argument, NULL, 'm'},
        {"atol", required_argument, NULL, 'a'},
        {"rtol", required_argument, NULL, 'r'},
        {"help", no_argument, NULL, 'h'},
        {NULL, 0, NULL, 0},
    };
    const double large = 1e9;
    for (int option = 0; (option = getopt_long(argc, argv, "o:h", options, NULL)) != -1;) {
        switch (option) {
        case 'o': r->output_folder = optarg; break;
        case 'w': r->output_format = FORMAT_RAW; break;
        case 'e': r->expected_folder = optarg; break;
        case 'd': fix_dim(r, optarg); break;
        case 't': r->threads = (int32_t)parse_number("--threads", optarg, 1, MAX_THREADS, true); break;
        case 's': r->seconds = parse_number("--seconds", optarg, 0, large, false); break;
        case 'm': r->allowed.max_steps = parse_number("--max-steps", optarg, 0, large, true); break;
        case 'a': r->allowed.atol = parse_number("--atol", optarg, 0, large, false); break;
        case 'r': r->allowed.rtol = parse_number("--rtol", optarg, 0, large, false); break;
        case 'h': printf(usage, MODEL.name); exit(EXIT_SUCCESS);
        default: exit(EXIT_REFUSED);
        }
    }
}

static void open_with_files(session *s, const request *r) {
    exit_if(check_input_count(&r->model, r->file_count));
    tensor *inputs = memory_for((size_t)r->file_count, sizeof *inputs);
    for (int32_t i = 0; i < r->file_count; i++) {
        const char *extension = strrchr(r->files[i], '.');
        const bool is_npy = extension && strcasecmp(extension, ".npy") == 0;
        inputs[i] = typical_input(&r->model, i);
        exit_if(read_tensor(r->files[i], is_npy ? FORMAT_NPY : FORMAT_RAW, &inputs[i]));
        tensor_conform(&inputs[i], &r->model.inputs[i]);
    }
    exit_if(session_open(s, &r->model, inputs, r->threads));
    for (int32_t i = 0; i < r->file_count; i++) free(inputs[i].data);
    free(inputs);
}

static void open_for_timing(session *s, const request *r) {
    if (r->file_count > 0)
        open_with_files(s, r);
    else
        exit_if(session_open(s, &r->model, NULL, r->threads));
}

static void print_tensors(const char *kind, const quench_tensor_info *infos, int32_t count) {
    for (const quench_tensor_info *info = infos; info != infos + count; info++) {
        printf("  %s %s: %s %s", kind, info->name, facts_of(info->type).name,
               text_of_declared_shape(info, MODEL.dims).text);
        if (info->scale != 0) printf(", scale %.9g, zero point %d", info->scale, info->zero_point);
        putchar('\n');
    }
}

static int info_command(const request *r, session *s) {
    (void)s;
    printf("%s, compiled by Quench %s from the model with hash %s\n", MODEL.name, MODEL.quench_version,
           MODEL.model_hash);
    printf("  target %s\n", MODEL.target() ? MODEL.target() : "none: this CPU lacks the instructions");
    print_tensors("input ", MODEL.inputs, MODEL.input_count);
    print_tensors("output", MODEL.outputs, MODEL.output_count);
    for (const quench_dim_info *dim = r->dims; dim != r->dims + MODEL.dim_count; dim++)
        printf("  free   %s: %" PRId64 "..%" PRId64 ", typically %" PRId64 "\n", dim->name, dim->min, dim->max,
               dim->typical);
    return EXIT_SUCCESS;
}

static int run_command(const request *r, session *s) {
    open_with_files(s, r);
    exit_if(session_call(s, NULL));
    if (r->output_folder) exit_if(write_outputs(r->output_folder, r->output_format, s->outputs, MODEL.output_count));
    session_print_outputs(s);
    return EXIT_SUCCESS;
}

static int verify_command(const request *r, session *s) {
    if (!r->expected_folder) exit_if("verify needs --expect DIR, a folder that `run -o DIR` wrote");
    open_with_files(s, r);
    exit_if(session_call(s, NULL));
    bool differs = false;
    for (int32_t i = 0; i < MODEL.output_count; i++) {
        tensor expected;
        exit_if(read_output(r->expected_folder, i, &expected));
        const problem found = compare_tensors(MODEL.outputs[i].name, &s->outputs[i], &expected, r->allowed);
        if (found) puts(found);
        differs |= found != NULL;
        free(expected.data);
    }
    printf("%s %s on %s\n", differs ? "FAIL" : "PASS", MODEL.name, MODEL.target());
    return differs ? EXIT_DIFFERENCE : EXIT_SUCCESS;
}

static int bench_command(const request *r, session *s) {
    static timing times;
    open_for_timing(s, r);
    exit_if(time_runs(s, r->seconds, &times));
    print_timing(s, &times);
    return EXIT_SUCCESS;
}

static int profile_command(const request *r, session *s) {
    open_for_timing(s, r);
    int32_t count = 0;
    MODEL.steps(&count);
    double *step_ms = memory_for((size_t)count, sizeof *step_ms);
    exit_if(time_steps(s, r->seconds, step_ms));
    print_steps(&MODEL, step_ms);
    free(step_ms);
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        int (*execute)(const request *, session *);
    } commands[] = {{"info", info_command},
                    {"run", run_command},
                    {"verify", verify_command},
                    {"bench", bench_command},
                    {"profile", profile_command}};

    request r = {.model = MODEL, .threads = 1, .seconds = 2, .allowed = default_tolerance()};
    r.model.dims = r.dims = memory_for((size_t)MODEL.dim_count, sizeof *r.dims);
    for (int32_t d = 0; d < MODEL.dim_count; d++) r.dims[d] = MODEL.dims[d];
    parse_options(&r, argc, argv);

    for (size_t i = 0; optind < argc && i < sizeof commands / sizeof *commands; i++) {
        if (strcmp(argv[optind], commands[i].name) != 0) continue;
        r.files = argv + optind + 1;
        r.file_count = argc - optind - 1;
        session s = {0};
        const int status = commands[i].execute(&r, &s);
        session_close(&s);
        free(r.dims);
        return status;
    }
    fprintf(stderr, usage, MODEL.name);
    free(r.dims);
    return EXIT_REFUSED;
}
