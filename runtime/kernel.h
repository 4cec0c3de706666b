/* The calling convention between a generated driver and its kernels and routines. */
#ifndef QUENCH_KERNEL_H
#define QUENCH_KERNEL_H
#include <stdint.h>

/* Compiled kernels read the first two fields, so those keep their places. */
typedef struct quench_kernel_context {
    uint8_t *shared_scratch; /* for one call, seen by all its workers */
    uint8_t *worker_scratch; /* for the worker that holds this context */
    const void *threading;   /* the driver's own */
} quench_kernel_context;

/* Returns 0, or nonzero if the dimensions do not suit it. A routine NAME is one too, called quench_routine_NAME; its
   buffers are its inputs, its output and its scratch. */
typedef int quench_kernel(quench_kernel_context *context, void *const *buffers, const int32_t *scalars);

typedef int quench_kernel_task(quench_kernel_context *context, int index, uint8_t *closure);

/* Runs `task` for each index in [first, first + count), with the context of the worker that runs it. Returns 0 if all
   tasks did. Tasks never call it again. */
int quench_kernel_parallel_for(quench_kernel_context *context, quench_kernel_task *task, int first, int count,
                               uint8_t *closure);

#endif
