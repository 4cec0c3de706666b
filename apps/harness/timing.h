/* How long a model takes, as a whole and step by step. */
#pragma once
#include "apps/harness/session.h"

enum { MAX_SAMPLES = 20000 };

typedef struct timing {
    double first_ms; /* the session's first run, which is not among the samples */
    double median_ms, min_ms, max_ms;
    size_t count;
    double samples_ms[MAX_SAMPLES]; /* in the order taken */
} timing;

/* Sorts the values, of which there is at least one. */
double median_of(double *values, size_t count);

/* Runs for about `seconds`, and at least three times after the first. */
problem time_runs(session *s, double seconds, timing *result);
void print_timing(const session *s, const timing *result);

/* Likewise, giving each of the model's steps its median time. */
problem time_steps(session *s, double seconds, double *step_ms);
void print_steps(const quench_model *model, const double *step_ms);
