/* A model with everything that it needs to run on one set of inputs. */
#pragma once
#include "apps/harness/tensor.h"

enum { MAX_THREADS = 1024 };

typedef struct session {
    const quench_model *model;
    int64_t *dims;
    tensor *inputs, *outputs; /* outputs have their true shapes after a run */
    void **input_data, **output_data;
    quench_shape *output_shapes;
    void *workspace;
    size_t workspace_size;
    quench_parallel_for *pool;
} session;

/* Checks the inputs against the model's tables, which is all that it reads of `model`, and finds the value of each
   free dimension. With null `inputs`, each takes its typical value. */
problem match_inputs(const quench_model *model, const tensor *inputs, int64_t *dims);
problem check_input_count(const quench_model *model, int32_t count);
/* The type and shape of an input at the typical sizes, with no data. */
tensor typical_input(const quench_model *model, int32_t index);

/* Copies the inputs; if they are null, makes some up at the typical sizes. Close the session whatever the result. */
problem session_open(session *s, const quench_model *model, const tensor *inputs, int32_t threads);
/* `step_seconds` is as in quench_model.run. */
problem session_call(session *s, double *step_seconds);
void session_close(session *s);

/* Prints a line for each output: its name, type, shape and first elements. */
void session_print_outputs(const session *s);
