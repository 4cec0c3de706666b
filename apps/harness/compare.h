/* Whether a result is the expected one. */
#pragma once
#include "apps/harness/tensor.h"

typedef struct tolerance {
    double max_steps;  /* an integer may be off by this much */
    double atol, rtol; /* a float by atol + rtol * |expected| */
    double max_rms;    /* bounds the root-mean-square error of a float tensor */
} tolerance;

/* That of ONNX's backend tests. */
tolerance default_tolerance(void);

/* Types and shapes must be equal. NaN equals NaN, and an infinity only itself. The problem says how far off it is. */
problem compare_tensors(const char *name, const tensor *actual, const tensor *expected, tolerance allowed);
