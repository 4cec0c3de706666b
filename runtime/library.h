/* A compiled model as tables, which the compiler generates, and the functions that run them. */
#ifndef QUENCH_LIBRARY_H
#define QUENCH_LIBRARY_H
#include "cpu.h"
#include "kernel.h"
#include "types.h"
#include "values.h"

/* The workspace starts at the first multiple of this. */
#define QUENCH_ALIGNMENT 64

/* A run fails with "bad dimension" unless min <= values[value] <= max. */
typedef struct quench_limit {
    int32_t value;
    int32_t extents; /* how many run-time extents must be known before it can be checked */
    int64_t min, max;
} quench_limit;

typedef enum quench_space { QUENCH_INPUT, QUENCH_OUTPUT, QUENCH_CONSTANT, QUENCH_WORKSPACE } quench_space;

typedef struct quench_location {
    quench_space space;
    int32_t port; /* which input or output */
    quench_term offset;
} quench_location;

typedef enum quench_action {
    QUENCH_RUN_KERNEL,
    QUENCH_SET_EXTENT, /* the next run-time extent is the int32 in the first buffer, at most the first scalar */
    QUENCH_CHECK_TRUE, /* the byte in the first buffer must not be 0 */
    QUENCH_REPEAT      /* ends a loop over a batch; the scalars are its first call, its step and the batch's size */
} quench_action;

typedef struct quench_call {
    quench_action action;
    int32_t first_buffer, buffer_count; /* in its variant's `locations` */
    int32_t first_scalar, scalar_count; /* and `scalars` */
    quench_kernel *kernel;
    quench_term elements; /* the call is skipped if there are none */
    quench_term scratch_offset;
} quench_call;

/* The model for one instruction set. */
typedef struct quench_variant {
    const char *target;
    quench_cpu_level level;
    int32_t extent_count, operation_count, limit_count, call_count;
    int32_t most_buffers, most_scalars; /* of any call; at least 1 */
    const quench_operation *operations;
    const quench_limit *limits;
    const quench_call *calls;
    const quench_step_info *steps;
    const quench_location *locations;
    const quench_term *scalars;
    /* The extents of one port after another. */
    const quench_term *input_extents, *output_extents, *output_bounds;
    /* The workspace holds the tensors, then an area for each worker, then spare bytes for alignment and overreads. */
    quench_term tensor_bytes, worker_bytes;
    int64_t spare_bytes;
} quench_variant;

typedef struct quench_library {
    const quench_model *model;
    const uint8_t *constants;
    int32_t variant_count;
    const quench_variant *variants; /* best first */
} quench_library;

/* These are the functions of quench_model. */
const char *quench_target(const quench_library *library);
const char *quench_status_message(quench_status status);
size_t quench_workspace_size(const quench_library *library, const int64_t *dims, int32_t threads);
quench_status quench_input_shapes(const quench_library *library, const int64_t *dims, quench_shape *shapes);
quench_status quench_output_bounds(const quench_library *library, const int64_t *dims, quench_shape *shapes);
quench_status quench_run(const quench_library *library, const int64_t *dims, const void *const *inputs,
                         void *const *outputs, quench_shape *shapes, void *workspace, size_t workspace_size,
                         const quench_parallel_for *parallel, double *step_seconds);
const quench_step_info *quench_steps(const quench_library *library, int32_t *count);

#endif
