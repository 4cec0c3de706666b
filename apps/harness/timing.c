#include "apps/harness/timing.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MIN_SAMPLES = 3, MAX_STEP_SAMPLES = 2000 };

static double now_ms(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec * 1e-6;
}

static bool wants_more(size_t count, size_t room, double deadline_ms) {
    return count < MIN_SAMPLES || (count < room && now_ms() < deadline_ms);
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left;
    const double b = *(const double *)right;
    return (a > b) - (a < b);
}

double median_of(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

static problem time_one_run(session *s, double *ms) {
    const double start = now_ms();
    const problem found = session_call(s, NULL);
    *ms = now_ms() - start;
    return found;
}

problem time_runs(session *s, double seconds, timing *result) {
    RETURN_IF_PROBLEM(time_one_run(s, &result->first_ms));
    const double deadline = now_ms() + seconds * 1e3;
    for (result->count = 0; wants_more(result->count, MAX_SAMPLES, deadline); result->count++)
        RETURN_IF_PROBLEM(time_one_run(s, &result->samples_ms[result->count]));

    double sorted[MAX_SAMPLES];
    memcpy(sorted, result->samples_ms, result->count * sizeof *sorted);
    result->median_ms = median_of(sorted, result->count);
    result->min_ms = sorted[0];
    result->max_ms = sorted[result->count - 1];
    return NULL;
}

void print_timing(const session *s, const timing *result) {
    const int32_t threads = s->pool ? s->pool->threads : 1;
    printf("%s: median %.4g ms (min %.4g, max %.4g, first %.4g; %zu runs) on %s, %d thread%s, workspace %zu bytes\n",
           s->model->name, result->median_ms, result->min_ms, result->max_ms, result->first_ms, result->count,
           s->model->target(), threads, threads == 1 ? "" : "s", s->workspace_size);
}

problem time_steps(session *s, double seconds, double *step_ms) {
    int32_t step_count = 0;
    s->model->steps(&step_count);
    const size_t steps = (size_t)step_count;
    double *table = calloc(steps * MAX_STEP_SAMPLES + 1, sizeof *table); /* a row for each run */
    if (!table) return "out of memory";

    problem found = session_call(s, NULL);
    const double deadline = now_ms() + seconds * 1e3;
    size_t runs = 0;
    for (; !found && wants_more(runs, MAX_STEP_SAMPLES, deadline); runs++)
        found = session_call(s, table + runs * steps);
    for (size_t step = 0; !found && step < steps; step++) {
        double column[MAX_STEP_SAMPLES];
        for (size_t run = 0; run < runs; run++) column[run] = table[run * steps + step];
        step_ms[step] = median_of(column, runs) * 1e3;
    }
    free(table);
    return found;
}

void print_steps(const quench_model *model, const double *step_ms) {
    int32_t count = 0;
    const quench_step_info *steps = model->steps(&count);
    double total = 0;
    for (int32_t i = 0; i < count; i++) total += step_ms[i];

    puts("step         us   share  kernel  [first node]");
    for (int32_t i = 0; i < count; i++)
        printf("%4d %10.1f  %5.1f%%  %s  [%.*s]\n", i, step_ms[i] * 1e3, total > 0 ? 100 * step_ms[i] / total : 0,
               steps[i].kernel, (int)strcspn(steps[i].nodes, "\n"), steps[i].nodes);
    printf(" sum %10.1f\n", total * 1e3);
}
